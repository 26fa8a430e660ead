"""Tell the chains' replies apart, and turn what is wrong with one into a message."""

from collections.abc import Mapping
from typing import Any

from irrevocable.errors import InputError
from irrevocable.settlement.chain import bitcoin, evm
from irrevocable.settlement.chain.model import Transaction


def is_bitcoin(reply: Mapping[str, Any]) -> bool:
    """Whether a reply has Bitcoin's layout."""
    return "vout" in reply["transaction"]


def decode(reply: Mapping[str, Any]) -> Transaction:
    """The transaction in a reply of either layout."""
    try:
        transaction = bitcoin.decode(reply) if is_bitcoin(reply) else evm.decode(reply)
        if transaction.hash.startswith("0x") == is_bitcoin(reply):
            raise ValueError("an EVM hash starts with 0x, and a Bitcoin one does not")
        if len(transaction.events) > 1 and len(set(transaction.events)) < len(transaction.events):
            raise ValueError("a log or an output is listed twice")
        return transaction
    except KeyError as error:
        raise InputError(f"a transaction's reply has no {error.args[0]}") from None
    except (TypeError, AttributeError):
        raise InputError("a transaction's reply is not laid out as a node gives it") from None
    except ValueError as error:
        raise InputError(f"a transaction's reply cannot be read: {error}") from None


def encode(transaction: Transaction) -> dict[str, Any]:
    """A transaction in its chain's layout."""
    return evm.encode(transaction) if transaction.hash.startswith("0x") else bitcoin.encode(transaction)
