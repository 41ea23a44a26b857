"""Drives a real Cordon for the system tests and the benchmarks."""

from .client import Client, RpcError
from .cluster import Cluster
from .gateway import Gateway
from .mock_broker import MockBroker
from .stack import TOP, Stack, Tenant
from .wait import TIMEOUT, wait_until

__all__ = ["TIMEOUT", "TOP", "Client", "Cluster", "Gateway", "MockBroker", "RpcError", "Stack",
           "Tenant", "wait_until"]
