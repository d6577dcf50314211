"""A regulariser outside the package: bCR, plus a generator term.

python train.py --reg examples/custom_regulariser.py:shift
"""

from torch import Tensor

from stackgan.regularisers import BCR, Term, View, distance


def shift_invariance(fake: View, t_fake: View) -> Tensor:
    """Return ||M(G(z)) - M(T(G(z)))||^2 for each pair. The parameter names select the views."""
    return distance(fake.features, t_fake.features)


shift = (*BCR, Term("shift", "G", 0.001, shift_invariance))
