import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix

from dail_core.metrics import accuracies, domain_agreement, forgetting_and_transfer


def cell(session, label, domain, correct, test_images):
    return {"session": session, "class": label, "domain": domain, "correct": correct, "test_images": test_images}


def history(*sessions):
    """From each session's correct answers, out of 10, for every class so far."""
    return [
        cell(session, label, "only", correct, 10)
        for session, counts in enumerate(sessions, start=1)
        for label, correct in enumerate(counts)
    ]


def test_pooled_pair_and_worst_domain_accuracy():
    cells = [cell(1, "a", "x", 9, 10), cell(1, "b", "x", 15, 30), cell(1, "a", "y", 2, 10), cell(1, "b", "y", 0, 0)]
    assert accuracies(cells) == pytest.approx(
        {"accuracy": 52, "pair_accuracy": (90 + 50 + 20) / 3, "worst_domain_accuracy": 20}
    )


def test_nothing_is_forgotten_in_the_first_session():
    assert forgetting_and_transfer(history([9, 7])) == {"forgetting": None, "backward_transfer": None}


def test_two_classes_in_the_first_session_and_one_in_each_later_one():
    cells = history([9, 6], [5, 8, 10], [4, 7, 7, 1])
    assert forgetting_and_transfer(cells[:5]) == pytest.approx({"forgetting": 10, "backward_transfer": -10})
    assert forgetting_and_transfer(cells) == pytest.approx(
        {"forgetting": (50 + 10 + 30) / 3, "backward_transfer": (-50 + 10 - 30) / 3}
    )


def test_four_sessions_of_five_classes():
    cells = history(*(np.repeat(row, 5) for row in ([8], [9, 10], [6, 7, 9], [5, 8, 3, 10])))
    assert accuracies(cells[-20:])["accuracy"] == pytest.approx(65)
    assert forgetting_and_transfer(cells) == pytest.approx(
        {"forgetting": (40 + 20 + 60) / 3, "backward_transfer": (-30 - 20 - 60) / 3}
    )


def test_purity_counts_each_components_majority_within_its_class():
    labels, components, domains = np.array([[0, 0, 0, 0, 1, 1], [0, 0, 0, 1, 0, 0], [0, 0, 1, 1, 1, 1]])
    assert domain_agreement(labels, components, domains)["purity"] == pytest.approx(5 / 6)


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 4), st.integers(0, 3)), min_size=1, max_size=60))
def test_purity_and_nmi_agree_with_scikit_learn(images):
    labels, components, domains = np.array(images).T
    by_class = [(domains[labels == label], components[labels == label]) for label in set(labels)]
    scores = [normalized_mutual_info_score(*pair) for pair in by_class if len(set(pair[0])) > 1]
    assert domain_agreement(labels, components, domains) == pytest.approx(
        {
            "purity": sum(contingency_matrix(*pair).max(axis=0).sum() for pair in by_class) / len(images),
            "nmi": np.mean(scores) if scores else None,
        },
        abs=1e-9,
    )
