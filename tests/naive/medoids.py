"""Plain versions of the medoid solvers."""

import numpy as np


def loss(distances, weights, medoids):
    return float(weights @ distances[:, list(medoids)].min(axis=1))


def best_swap_loss(distances, weights, medoids):
    """The lowest loss that one swap reaches."""
    return min(
        loss(distances, weights, [*medoids[:slot], candidate, *medoids[slot + 1 :]])
        for slot in range(len(medoids))
        for candidate in range(distances.shape[1])
    )


def _grow_active_set(order, values_for):
    """The paper's procedure for q+ and p+: add the next best while its value stays positive."""
    size = 1
    while size < len(order) and values_for(order[: size + 1])[order[size]] > 0:
        size += 1
    return values_for(order[:size])


def memberships(alpha, tu, su=0.0, partner=None):
    """Eq. 13 for one object, whose partner has the memberships ``partner``."""
    k = len(alpha)
    partner = np.zeros(k) if partner is None else partner

    def eq_13(plus):
        minus = [c for c in range(k) if c not in plus]
        u = np.zeros(k)
        for c in plus:
            u[c] = (
                su
                / tu
                * (partner[c] + partner[minus].sum() / len(plus) - partner.sum() / len(plus))
                + 1 / len(plus)
                - (alpha[c] - alpha[plus].mean()) / tu
            )
        return u

    return _grow_active_set(np.argsort(alpha - su * partner), eq_13)


def representation(beta, tv):
    """Eq. 15 for one cluster, with its mean over the objects in p+."""

    def eq_15(plus):
        v = np.zeros(len(beta))
        v[plus] = 1 / len(plus) - (beta[plus] - beta[plus].mean()) / tv
        return v

    return _grow_active_set(np.argsort(beta), eq_15)


def algorithm_1(R, U, tu, pairs, iterations):
    """U, V and eq. 4 after some iterations. U has a row for each object."""
    n, k = U.shape
    U, tv, su = U.copy(), tu * n / k, tu * n / (2 * len(pairs)) if len(pairs) else 0
    partner = {a: b for pair in pairs for a, b in (pair, pair[::-1])}
    for _ in range(iterations):
        V = np.array([representation(U[:, c] @ R, tv) for c in range(k)])
        for i in range(n):
            U[i] = memberships(V @ R[i], tu, su, U[partner[i]] if i in partner else None)
    objective = (
        np.einsum("ic,cj,ij->", U, V, R)
        + tu / 2 * (U**2).sum()
        + tv / 2 * (V**2).sum()
        - su * sum(U[a] @ U[b] for a, b in pairs)
    )
    return U, V, objective


def partition_cost(R, masses, labels):
    return sum(
        masses[own] @ R[np.ix_(own, own)] @ masses[own] / masses[own].sum()
        for own in (labels == cluster for cluster in np.unique(labels))
    )


def energy_distance(R, shares, rows):
    """Between the distribution ``shares`` and some equally weighted rows, less a constant."""
    return 2 * (shares @ R[:, rows]).mean() - R[np.ix_(rows, rows)].mean()
