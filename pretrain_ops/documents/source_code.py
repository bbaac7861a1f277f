"""Tells which files are source code or markup, in which a blank line is layout and ends no document."""

import re

from pretrain_ops.documents.compression import without_suffix

_SUFFIXES = """
    md markdown mdx mkd rmd qmd rst adoc asciidoc org tex sty bib html htm xhtml xml xsd xsl xslt svg
    py pyi pyw pyx pxd r jl m mm lua rb erb rake gemspec pl pm php tcl awk vim
    c h cc cpp cxx c++ hh hpp hxx inl cu cuh cl glsl hlsl s asm d go rs zig nim cr swift dart
    java kt kts scala sbt groovy gradle clj cljs cljc cs csx fs fsi fsx vb vbs
    js mjs cjs jsx ts mts cts tsx coffee vue svelte astro css scss sass less
    hs lhs ml mli elm erl hrl ex exs lisp el scm rkt lean agda idr
    f for f77 f90 f95 f03 pas adb ads cob cbl v sv svh vhd vhdl sol
    sh bash zsh fish ksh csh bat cmd ps1 psm1 sql graphql proto thrift
    cmake mk mak bzl bazel nix tf hcl dockerfile yaml yml toml ini cfg conf properties j2 jinja diff patch
"""
_NAMES = """
    makefile gnumakefile dockerfile containerfile jenkinsfile vagrantfile gemfile rakefile justfile build workspace
    cmakelists.txt requirements.txt go.mod readme license licence copying notice authors changelog
"""
SUFFIXES, NAMES = frozenset(_SUFFIXES.split()), frozenset(_NAMES.split())
_DESCRIPTION = re.compile(
    r"(?:readme(?:[-_.][a-z]{2})?|licen[cs]e|copying|notice|citation|changelog|data(?:set)?_?card|datasheet)"
    r"(?:\.(?:md|txt|rst|cff|bib))?"
)


def is_description(name: str) -> bool:
    """Tell whether a base name, in lower case, is that of a README or its like."""
    return _DESCRIPTION.fullmatch(name) is not None


def is_source_code(name: str) -> bool:
    """Tell whether a lower-case base name is that of code, or of a file that comes with code, such as a licence."""
    name = without_suffix(name)
    return name in NAMES or ("." in name and name.rpartition(".")[2] in SUFFIXES)
