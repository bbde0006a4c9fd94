"""The scheme for each value of a trigger's `verify`."""

from collections.abc import Mapping

from threadwork.net.inbound.github import GitHub
from threadwork.net.inbound.scheme import Scheme
from threadwork.net.inbound.shared_secret import SharedSecret
from threadwork.net.inbound.slack import Slack
from threadwork.net.inbound.standard import Standard
from threadwork.net.inbound.stripe import Stripe

SCHEMES: Mapping[str, Scheme] = {
    "": SharedSecret(),
    "standard": Standard(),
    "github": GitHub(),
    "stripe": Stripe(),
    "slack": Slack(),
}
