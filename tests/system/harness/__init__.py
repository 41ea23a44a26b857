"""Drives a real Cordon for the system tests and the benchmarks."""

from .client import Client, RpcError
from .stack import TOP, Stack, Tenant
from .wait import TIMEOUT, wait_until

__all__ = ["TIMEOUT", "TOP", "Client", "RpcError", "Stack", "Tenant", "wait_until"]
