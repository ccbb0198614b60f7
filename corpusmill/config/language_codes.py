"""One code for each language, whichever model or file names it."""

from functools import cache
from typing import Annotated

from pydantic import AfterValidator

UNKNOWN = "und"
_USUAL = {"fil": "tl", "no": "nb", "yue": "zh", "wuu": "zh", "lzh": "zh", "zxx": UNKNOWN}


@cache
def language_code(label: str) -> str:
    """ISO 639-1 where there is such a code, else ISO 639-3, for a label such as `iw`, `zh-Hant` or `cmn_Hani`."""
    from langcodes import Language, tag_is_valid

    code = label.replace("_", "-").partition("-")[0].lower()
    if not tag_is_valid(code):
        return UNKNOWN
    code = Language.get(code).prefer_macrolanguage().language or UNKNOWN
    return _USUAL.get(code, code)


def _usual(written: str) -> str:
    if written in ("en", "zh", UNKNOWN):  # spares most builds the import
        return written
    if not written.isalpha() or language_code(written) == UNKNOWN:
        raise ValueError("should be a language code with no region or script, such as en or zh")
    return language_code(written)


LanguageCode = Annotated[str, AfterValidator(_usual)]
