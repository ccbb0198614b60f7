"""The language of a file in a source tree, by its name."""

_PROGRAMS = {
    "Assembly": "asm s",
    "C": "c h",
    "C#": "cs",
    "C++": "cc cpp cxx hh hpp hxx",
    "Clojure": "clj cljs",
    "CMake": "cmake",
    "CSS": "css less scss",
    "CUDA": "cu cuh",
    "Dart": "dart",
    "Elixir": "ex exs",
    "Erlang": "erl",
    "Fortran": "f f90 f95",
    "F#": "fs",
    "Go": "go",
    "Groovy": "gradle groovy",
    "Haskell": "hs",
    "Java": "java",
    "JavaScript": "cjs js jsx mjs",
    "Julia": "jl",
    "Kotlin": "kt kts",
    "Lean": "lean",
    "Lisp": "el lisp rkt scm",
    "Lua": "lua",
    "Nim": "nim",
    "Nix": "nix",
    "Objective-C or MATLAB": "m mm",
    "OCaml": "ml mli",
    "Pascal": "pas",
    "Perl": "pl pm",
    "PHP": "php",
    "PowerShell": "ps1",
    "Protocol Buffers": "proto",
    "Python": "py pyi pyx pxd",
    "R": "r",
    "Ruby": "rb",
    "Rust": "rs",
    "Scala": "scala",
    "Shell": "bash sh zsh",
    "Solidity": "sol",
    "SQL": "sql",
    "Svelte": "svelte",
    "Swift": "swift",
    "Tcl": "tcl",
    "Terraform": "tf",
    "TypeScript": "ts tsx",
    "Verilog": "sv v",
    "VHDL": "vhd vhdl",
    "Visual Basic": "vb",
    "Vue": "vue",
    "Zig": "zig",
}
# These are program text only when they lie among programs.
_COMPANIONS = {
    "Batch": "bat cmd",
    "CMake": "cmakelists.txt",
    "Dockerfile": "dockerfile",
    "HTML": "htm html",
    "INI": "cfg ini",
    "JSON": "json",
    "Makefile": "makefile mk",
    "Markdown": "markdown md",
    "reStructuredText": "rst",
    "TeX": "tex",
    "Text": "txt readme",
    "TOML": "toml",
    "XML": "xml",
    "YAML": "yaml yml",
}
_PROGRAM_OF, _COMPANION_OF = (
    {ending: language for language, endings in table.items() for ending in endings.split()}
    for table in (_PROGRAMS, _COMPANIONS)
)


def language_of(name: str, ending: str, *, programs_only: bool = False) -> str | None:
    if programs_only or ending in _PROGRAM_OF:
        return _PROGRAM_OF.get(ending)
    return _COMPANION_OF.get(name.rpartition("/")[2].lower()) or _COMPANION_OF.get(ending)
