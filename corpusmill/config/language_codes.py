"""One code for each language, whichever model or file names it."""

from functools import cache
from typing import Annotated

from pydantic import AfterValidator

UNKNOWN = "und"
_USUAL = {"fil": "tl", "nb": "no", "yue": "zh", "wuu": "zh", "lzh": "zh", "zxx": UNKNOWN}


@cache
def language_code(label: str) -> str:
    """ISO 639-1 where there is such a code, else ISO 639-3, for a label such as `iw`, `zh-Hant` or `cmn_Hani`."""
    from langcodes import Language, tag_is_valid

    code = label.replace("_", "-").partition("-")[0].lower()
    if not tag_is_valid(code):
        return UNKNOWN
    code = Language.get(code).prefer_macrolanguage().language or UNKNOWN
    return _USUAL.get(code, code)


def _checked(code: str) -> str:
    """No document would ever have another spelling of a code."""
    if code not in ("en", "zh") and code != (usual := language_code(code)):
        raise ValueError("should be a language code, such as en or zh" if usual == UNKNOWN else f"should be '{usual}'")
    return code


LanguageCode = Annotated[str, AfterValidator(_checked)]
