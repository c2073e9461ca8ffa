"""RHO that counts later units for more. They can go to the few arms still in the running, which RHO overlooks."""

import math
from typing import ClassVar

from neyman_cli.core.arrays import Floats
from neyman_cli.core.specs import Parameter
from neyman_cli.policies.confirming import with_confirmation
from neyman_cli.policies.planning import plan
from neyman_cli.policies.policy import Policy
from neyman_cli.policies.problem import Decision


class RhoPlus(Policy):
    name = "rho-plus"
    summary = "RHO that keeps more arms early on, and enough of a control to confirm the winner. The default."
    evidence = "simulation only"
    confirms = True
    parameters: ClassVar = {
        "boost": Parameter(None, "What a later unit counts for; max(1, sqrt(arms)/2) by default.", low=0, high=1e6)
    }

    def shares(self, decision: Decision) -> Floats:
        now, later = decision.sizes[0], sum(decision.sizes[1:])
        boost = self.values["boost"] or max(1, math.sqrt(decision.problem.arms) / 2)
        control, planned = decision.problem.control, decision.problem.control_share is None
        shares = plan(decision, now + boost * later, now + later, rough=planned)
        return with_confirmation(shares, decision, control) if planned and control is not None else shares
