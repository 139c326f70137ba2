"""Makes the answer to one DNS query."""

from collections.abc import Awaitable, Callable

import dns.exception
import dns.flags
import dns.message
import dns.rcode
import dns.rdatatype
import dns.rrset

from treadle_core.config.hosts import Host

_KEEP_S = 3600


async def answer(wire: bytes, address_of: Callable[[str], Awaitable[str | None]]) -> bytes | None:
    """Only names are known here, and only IPv4 addresses are given. None for what is no query."""
    try:
        query = dns.message.from_wire(wire)
        reply, [question] = dns.message.make_response(query), query.question
    except (dns.exception.DNSException, ValueError):
        return None
    reply.flags |= dns.flags.RA
    name = question.name.to_text(omit_final_dot=True).lower()
    is_for_an_address = question.rdtype in (dns.rdatatype.A, dns.rdatatype.AAAA)
    address = await address_of(name) if is_for_an_address and _is_a_name(name) else None
    if address is None:
        reply.set_rcode(dns.rcode.NXDOMAIN)
    elif question.rdtype == dns.rdatatype.A:
        reply.answer.append(dns.rrset.from_text(question.name, _KEEP_S, "IN", "A", address))
    return reply.to_wire()


def _is_a_name(text: str) -> bool:
    """What is refused may be offered as a grant, so it must not read as a wildcard or a port."""
    try:
        return Host.parse(text) == Host(text) and "*" not in text
    except ValueError:
        return False
