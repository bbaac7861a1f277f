"""Where a text has e-mail addresses, public IP addresses and secret keys.

Every pattern starts with a literal, which Python finds quickly. Its repeats are bounded, or cannot be entered twice, so
that the time is linear on any text.
"""

import ipaddress
import re
from collections.abc import Iterator

import pyarrow.compute

from pretrain_ops.store.columns import bytes_column

Span = tuple[int, int]

# These are ASCII's letters and digits, and the accented Latin letters in UTF-8. Text without spaces may adjoin them.
_DOMAIN = re.compile(
    rb"@(?:(?:[A-Za-z0-9-]|[\xc3-\xc5][\x80-\xbf]){1,63}+\.){1,8}"
    rb"(?P<last>xn--[a-z0-9]{2,24}|[A-Za-z]{2,24})(?![A-Za-z])"
)
_REVERSED_MAILBOX = re.compile(rb"(?:[\w.%+'-]|[\x80-\xbf][\xc3-\xc5])*(?:\w|[\x80-\xbf][\xc3-\xc5])")
_LONGEST_MAILBOX = 256
_FILE_TYPES = {b"png", b"jpg", b"jpeg", b"gif", b"svg", b"webp", b"js", b"css", b"json", b"tgz"}


def emails(text: bytes) -> Iterator[Span]:
    """Yield the spans of e-mail addresses, but not of `icon@2x.png` or `git@github.com`."""
    end = 0
    for domain in _DOMAIN.finditer(text):
        at = domain.start()
        mailbox = _REVERSED_MAILBOX.match(text[max(end, at - _LONGEST_MAILBOX) : at][::-1])
        if mailbox and mailbox[0] != b"git"[::-1] and domain["last"].lower() not in _FILE_TYPES:
            yield at - mailbox.end(), (end := domain.end())


_LATER_OCTETS = re.compile(rb"\.(?<=\d\.)\d{1,3}+\.\d{1,3}+\.\d{1,3}+(?![A-Za-z]|\.\d)")
_FIRST_OCTET = re.compile(rb"(?<![A-Za-z0-9])(?<!\d\.)(?<![Vv]ersion )(?<!==)\d{1,3}\Z")
# Python's `is_global` changes between its releases.
_NOT_PUBLIC = [
    ipaddress.ip_network(network)
    for network in (
        *("0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12", "192.0.0.0/24"),
        *("192.0.2.0/24", "192.168.0.0/16", "198.18.0.0/15", "198.51.100.0/24", "203.0.113.0/24", "224.0.0.0/3"),
        "2001:db8::/32",
    )
]


def ipv4_addresses(text: bytes) -> Iterator[Span]:
    for later in _LATER_OCTETS.finditer(text):
        first = _FIRST_OCTET.search(text, max(later.start() - 3, 0), later.start())
        if first and _is_public(text[first.start() : later.end()]):
            yield first.start(), later.end()


# Public addresses are in 2000::/3. The last colon of one that ends a clause is not part of it.
_LATER_GROUPS = re.compile(
    rb"(?i):(?<=(?<![a-z0-9])[23][0-9a-f]{3}:)(?<![0-9a-f]{4}:[0-9a-f]{4}:)"
    rb"[0-9a-f]{1,4}+(?:::?[0-9a-f]{1,4}+){1,6}+(?![a-z0-9]|:[0-9a-f])"
)


def ipv6_addresses(text: bytes) -> Iterator[Span]:
    for later in _LATER_GROUPS.finditer(text):
        if _is_public(text[later.start() - 4 : later.end()]):
            yield later.start() - 4, later.end()


def _is_public(spelled: bytes) -> bool:
    try:
        address = ipaddress.ip_address(spelled.decode())
    except ValueError:
        return False
    return not any(address in network for network in _NOT_PUBLIC)


_GAP, _LABEL = rb"(?:\s|\\[rn])*+", rb"[A-Z ]{0,24}PRIVATE KEY(?: BLOCK)?-----"
_HEADERS = rb"(?:%b[\w-]{1,20}: [^\n\\]{0,80}+){0,4}" % _GAP
_BODY = rb"(?:%b[A-Za-z0-9+/=]{20,}+)++" % _GAP
_END = rb"(?:%b[A-Za-z0-9+/=]{1,19}+){0,2}%b-----END %b" % (_GAP, _GAP, _LABEL)
_PRIVATE_KEY = rb"-----BEGIN %b%b%b(?:%b)?" % (_LABEL, _HEADERS, _BODY, _END)
_TOKENS = {
    rb"AKIA": rb"[A-Z0-9]{16}",  # AWS
    rb"ASIA": rb"(?=[A-Z]{0,15}\d)[A-Z0-9]{16}",
    rb"AIza": rb"[\w-]{35}",  # Google
    rb"gh[pousr]_": rb"[A-Za-z0-9]{36,}+",  # GitHub
    rb"github_pat_": rb"\w{60,}+",
    rb"glpat-": rb"[\w-]{20,}+",  # GitLab
    rb"hf_": rb"[A-Za-z0-9]{34,}+",  # Hugging Face
    rb"npm_": rb"[A-Za-z0-9]{36}",
    rb"pypi-AgE": rb"[\w-]{50,}+",
    rb"xox": rb"[abeprs]-\d[A-Za-z0-9-]{20,}+",  # Slack
    rb"sk_live_": rb"[A-Za-z0-9]{20,}+",  # Stripe
    rb"rk_live_": rb"[A-Za-z0-9]{20,}+",
    rb"sk-": rb"(?:(?:proj|svcacct|admin|ant)-[\w-]{40,}+|[A-Za-z0-9]{32,}+)",  # OpenAI and Anthropic
    rb"SG\.": rb"[\w-]{22}\.[\w-]{43}",  # SendGrid
    rb"eyJ": rb"[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]{16,}+",  # A signed JSON Web Token
}
_AWS_NAMES = (b"secret_access_key", b"SECRET_ACCESS_KEY", b"SecretAccessKey")
_SECRETS = [
    re.compile(rb"(%b)" % _PRIVATE_KEY),
    *(re.compile(rb"(%b(?<![\w-]%b)%b)(?!\w)" % (start, start, rest)) for start, rest in _TOKENS.items()),
    *(
        re.compile(rb"%b[\"']?[ \t]{0,16}[=:][ \t]{0,16}[\"']?([A-Za-z0-9+/]{40})(?![\w+/])" % name)
        for name in _AWS_NAMES
    ),
]


def may_have_secrets(texts: list[bytes]) -> list[int]:
    """Return the indices of the texts in which a secret may start. RE2 looks for all starts in one pass."""
    starts = b"|".join([b"-----BEGIN ", *_AWS_NAMES, *_TOKENS]).decode()
    found = pyarrow.compute.match_substring_regex(bytes_column(texts), starts)
    return [index for index, has_start in enumerate(found.to_pylist()) if has_start]


def secrets(text: bytes) -> Iterator[Span]:
    end = 0
    for start, stop in sorted(found.span(1) for pattern in _SECRETS for found in pattern.finditer(text)):
        if stop > end:
            yield max(start, end), (end := stop)
