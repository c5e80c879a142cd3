"""Moves each number that is typed into a strategy, and shows how its value ranks among its neighbours."""

from backcheck.audit.parameters._findings import parameter_findings
from backcheck.audit.parameters._moving import move_parameters
from backcheck.audit.parameters._record import Neighbour, Neighbourhoods, Parameter

__all__ = ["Neighbour", "Neighbourhoods", "Parameter", "move_parameters", "parameter_findings"]
