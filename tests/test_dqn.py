"""The compiled DQN against PyTorch, and both against the theory."""

import numpy as np
import pytest
import torch
from helpers import ByHand, played, run, seed, settings_on, simulated, tables, world_on

import iblgrid
from iblgrid._compiled.jit import kernel
from iblgrid.models import DQN
from iblgrid.models.dqn.modules import QNetwork, from_keras
from iblgrid.models.dqn.network import Known, Pass, descend, q_values, start_afresh
from iblgrid.models.dqn.parameters import architecture, flatten, unflatten
from iblgrid.models.dqn.replay import draw_batch
from iblgrid.models.dqn.rmsprop import RMSprop, step_between
from iblgrid.models.dqn.training import Training
from iblgrid.models.dqn.views import dense_images, initial_weights, inputs
from iblgrid.worlds import Rooms, Targets
from iblgrid.worlds.percept import Optics
from iblgrid.worlds.rooms import HIDDEN, OTHERS, TASKS

THESIS = Rooms().optics(Rooms().layout(0))
compiled_descend = kernel(descend)
compiled_step_between = kernel(step_between)
VIEWS = ["local", "relative", "merged"]
CASES = [
    *((view, THESIS) for view in VIEWS),
    *(
        (view, THESIS._replace(height=h, width=w, window=side))
        for view in VIEWS
        for h, w, side in [(12, 8, 9), (7, 13, 5)]
    ),
    ("relative", Optics(11, 11, 1, 4, 14, 0, 0)),
    ("relative", Optics(4, 5, 3, 16, 2**16 - 2, 0, 0)),
]


@pytest.fixture(autouse=True)
def _on_one_thread():
    """As in a run. PyTorch's threads are a hundred times slower when the cores are busy."""
    with DQN().playing("reference"):
        yield


def random_frames(optics, rng):
    """One on every cell, from blank to crowded."""
    cells = optics.height * optics.width
    contents = rng.integers(2**optics.channels, size=(cells, optics.window**2))
    shown = rng.random(contents.shape) < rng.choice([0, 0.05, 0.3, 1], size=(cells, 1))
    return np.column_stack([np.arange(cells), contents * shown]).astype(np.uint16)


class Twins:
    """One network on both engines, with biases that are not zero."""

    def __init__(self, view, optics, samples, actions=4):
        self.rng, self.images = np.random.default_rng(0), inputs(view, optics)
        weights = initial_weights(self.images, actions, seed())
        for bias in weights[1::2]:
            bias += self.rng.normal(0, 0.1, bias.shape)
        self.module, self.net = QNetwork(self.images, actions), architecture(self.images, actions)
        self.module.load_weights(weights)
        self.weights, self.work = (
            flatten(self.net, weights),
            Pass.empty(self.net, samples, optics),
        )
        self.known = Known.nothing(self.net, self.work)
        start_afresh(self.weights, self.net, self.known)

    def loss_and_gradient(self, frames, actions, targets):
        """With rho and epsilon at 1, a step is the gradient times the rate, which is made huge."""
        rate, moved, blank = 2.0**30, self.weights.copy(), np.zeros((2, self.net.size), np.float32)
        optimiser = RMSprop(moved, *blank, Training(0.9, rate, 1.0, 1.0, 8, 25))
        loss = compiled_descend(
            optimiser, self.net, frames, actions, targets, self.known, self.work
        )
        assert not optimiser.gradient.any()
        return loss, (self.weights - moved) / np.float32(rate)

    def torch_q(self, frames):
        return self.module(
            *(torch.from_numpy(dense_images(image, frames)) for image in self.images)
        )

    def assert_same(self, flat, tensors, tolerance):
        for ours, theirs in zip(unflatten(self.net, flat), tensors, strict=True):
            scale = theirs.abs().max().item()
            torch.testing.assert_close(from_keras(ours), theirs, rtol=0, atol=tolerance * scale)


@pytest.mark.parametrize(("view", "optics"), CASES)
def test_q_values_agree_with_pytorch_on_every_cell(view, optics):
    twins = Twins(view, optics, 7)
    frames = random_frames(optics, twins.rng)
    expected = twins.torch_q(frames).detach().numpy()
    for first in range(0, len(frames), 7):  # in turn, so that kept patches are used and dropped
        batch = frames[first : first + 7]
        q_values(twins.weights, twins.net, batch, twins.known, twins.work)
        np.testing.assert_allclose(
            twins.work.q[: len(batch)], expected[first : first + 7], atol=2e-5
        )


@pytest.mark.parametrize("kept", [0, 200, 2**16])
def test_a_frame_has_the_same_values_whether_or_not_it_is_remembered(kept, monkeypatch):
    monkeypatch.setattr("iblgrid.models.dqn.network.KEPT_WORDS", kept)
    twins = Twins("merged", THESIS, 7)
    frames = random_frames(THESIS, twins.rng)[:30]
    frames[1] = frames[0]
    frames[1, -1] ^= TASKS  # they differ only in the word that is padded
    for _ in range(2):
        expected = twins.torch_q(frames).detach().numpy()
        for drawn in twins.rng.integers(len(frames), size=(40, 7)):
            q_values(twins.weights, twins.net, frames[drawn], twins.known, twins.work)
            np.testing.assert_allclose(twins.work.q, expected[drawn], atol=2e-5)
        twins.weights *= 0.9
        twins.module.load_weights(unflatten(twins.net, twins.weights))
        start_afresh(twins.weights, twins.net, twins.known)


@pytest.mark.parametrize(("view", "optics"), CASES)
def test_gradients_agree_with_pytorch_on_every_cell(view, optics):
    twins = Twins(view, optics, optics.height * optics.width + 9)
    frames = random_frames(optics, twins.rng)
    frames = np.concatenate([frames[[2, 2, 5]], frames, frames[:6]])  # some more than once
    actions = twins.rng.integers(4, size=len(frames), dtype=np.int32)
    targets = twins.rng.random(len(frames), np.float32)
    loss, gradient = twins.loss_and_gradient(frames, actions, targets)
    chosen = twins.torch_q(frames)[range(len(frames)), actions]
    expected = torch.nn.functional.mse_loss(chosen, torch.from_numpy(targets))
    expected.backward()
    assert loss == pytest.approx(expected.item(), rel=1e-5)
    twins.assert_same(gradient, [parameter.grad for parameter in twins.module.parameters()], 1e-4)
    assert np.array_equal(
        flatten(twins.net, unflatten(twins.net, gradient)), gradient
    )  # none in padding


@pytest.mark.parametrize("actions", [2, 17])
def test_the_dense_network_agrees_with_pytorch(actions):
    twins = Twins("relative", Optics(features=5), 32, actions)
    features = twins.rng.normal(size=(32, 5)) * (twins.rng.random((32, 5)) < 0.6)
    frames = features.astype(np.float32).view(np.uint16)
    taken = twins.rng.integers(actions, size=32, dtype=np.int32)
    targets = twins.rng.random(32, np.float32)
    _, gradient = twins.loss_and_gradient(frames, taken, targets)
    q = twins.torch_q(frames)
    np.testing.assert_allclose(twins.work.q, q.detach().numpy(), atol=1e-5)
    torch.nn.functional.mse_loss(q[range(32), taken], torch.from_numpy(targets)).backward()
    twins.assert_same(gradient, [parameter.grad for parameter in twins.module.parameters()], 1e-4)


def test_rmsprop_takes_pytorchs_step_from_the_same_gradient():
    twins, training = Twins("merged", THESIS, 1), Training(0.9, 1e-3, 0.9, 1e-7, 8, 25)
    parameters, mean_square = list(twins.module.parameters()), np.zeros_like(twins.weights)
    optimiser = torch.optim.RMSprop(parameters, lr=1e-3, alpha=0.9, eps=1e-7)
    for scale in (0, 1e-7, 1, 0, 1e-3):
        shapes = [array.shape for array in unflatten(twins.net, twins.weights)]
        slopes = [(scale * twins.rng.normal(size=shape)).astype(np.float32) for shape in shapes]
        for parameter, slope in zip(parameters, slopes, strict=True):
            parameter.grad = from_keras(slope).contiguous()
        optimiser.step()
        ours = RMSprop(twins.weights, flatten(twins.net, slopes), mean_square, training)
        compiled_step_between(ours, 0, twins.net.size)
        twins.assert_same(twins.weights, [parameter.detach() for parameter in parameters], 1e-6)


@pytest.mark.parametrize(
    ("view", "shapes", "features"),
    [
        ("local", [(3, 7, 7)], 64),
        ("relative", [(4, 20, 35)], 2560),
        ("merged", [(2, 7, 7), (2, 20, 35)], 1312),
    ],
)
def test_networks_have_the_sizes_of_the_thesis(view, shapes, features):
    images = inputs(view, THESIS)
    assert [image.shape for image in images] == shapes
    assert [w.shape for w in initial_weights(images, 4, seed())[-4:]] == [
        (features, 100),
        (100,),
        (100, 4),
        (4,),
    ]


def test_each_view_shows_its_channels():
    world = world_on(Rooms, "0AAA\n1#AA\nAAAA\nAAAA", tasks=1, window=5)
    world.reset(0)
    world.task[:] = 0
    world.task[[2, 3]] = 1  # the second is beyond the window
    frames = np.zeros((1, 26), np.uint16)
    world.observe(0, frames[0])
    assert (frames[0, 1 + 17], frames[0, 1 + 14], frames[0, 1 + 18]) == (OTHERS, TASKS, HIDDEN)
    (local,), (relative,), merged = (
        [dense_images(i, frames)[0] for i in inputs(v, world.space.optics)] for v in VIEWS
    )
    assert [np.argwhere(c).tolist() for c in relative[:3]] == [[[0, 0]], [[1, 0]], [[0, 2]]]
    assert np.argwhere(relative[3] == -1).tolist() == [[1, 1], [1, 2], [2, 1], [2, 2]]
    assert (local[:, 2:, 2:] == relative[1:, :3, :3]).all()
    assert (local[2, :2] == -1).all() and (local[2, :, :2] == -1).all()
    assert (merged[0] == local[:2]).all() and (merged[1] == relative[::3]).all()


@pytest.mark.parametrize("target_period", [0, 2])
def test_the_engines_play_and_learn_alike(target_period):
    settings = {"world": "rooms", "learner": "dqn", "view": "local", "agents": 2, "tasks": 200}
    settings |= {"episodes": 4, "max_steps": 60, "epsilon_start": 0.8, "updates_per_episode": 2}
    compiled, reference = (
        simulated(e, **settings, target_period=target_period) for e in ("compiled", "reference")
    )
    assert (compiled.records == reference.records).all()
    ours, theirs = compiled.seats[0], reference.seats[0]
    start = initial_weights(theirs.images, 4, compiled.run.seat_seed(0).spawn(1)[0])
    trios = zip(unflatten(ours.net, ours.weights), theirs.network.parameters(), start, strict=True)
    for array, parameter, initial in trios:
        moved = (parameter - from_keras(initial)).abs().mean()
        assert (from_keras(array) - parameter).abs().mean() < 0.02 * moved


@pytest.mark.parametrize("engine", ["compiled", "reference"])
@pytest.mark.parametrize(("continues", "limit"), [(1, 10), (0, 1)])
def test_one_rewarding_state_is_worth_its_discounted_sum(engine, continues, limit):
    world = ByHand(Rooms())
    world.reset(0)
    learner = DQN(
        view="local", replay_capacity=4, batch_size=4, learning_rate=1e-3, target_period=1
    )
    seat = learner.seat(world.space, seed(), engine).prepared(0)
    ring = seat.replay.ring
    world.observe(0, ring.before[0])
    ring.before[:] = ring.after[:] = ring.before[0]
    ring.action[:], ring.reward[:], ring.continues[:], seat.replay.seen[0] = (
        range(4),
        1,
        continues,
        4,
    )
    history, percept = [], world.percept(0)
    for _ in range(90):
        seat.end_episode()
        history.append(seat.action_values(percept))
    assert np.mean(history[-20:]) == pytest.approx(limit, rel=0.1)


def test_a_time_limit_bootstraps_and_an_arrival_does_not():
    world = settings_on(Targets, "....\n.0..\n..A.\n....", max_steps=3)
    (seat,), records = played(world, DQN(), 60)
    ring = seat.replay.ring
    arrived = ring.reward[: seat.replay.seen[0]] == 1
    assert 0 < arrived.sum() == records["reward"].sum() < 60
    assert list(ring.continues[: len(arrived)]) == list(~arrived)


def test_no_sampled_pair_spans_two_episodes_after_wrapping_round():
    world = Rooms(agents=1, max_steps=7, spawn="dynamic")
    learner = DQN(view="local", replay_capacity=33, updates_per_episode=0)
    (seat,), _ = played(world, learner, 20)
    batch, pairs = seat.replay.scratch, set()
    for _ in range(30):
        assert draw_batch(seat.replay)
        pairs |= set(zip(batch.before[:, 0], batch.action, batch.after[:, 0], strict=True))
    ring = seat.replay.ring
    assert pairs == set(zip(ring.before[:, 0], ring.action, ring.after[:, 0], strict=True))
    for before, action, after in pairs:
        reached = world.layout(0).neighbour[before, action]
        assert after == (before if reached < 0 else reached)


def test_epsilon_decays_after_each_episode_to_its_floor():
    settings = {
        "world": "rooms",
        "learner": "dqn",
        "agents": 1,
        "max_steps": 2,
        "epsilon_decay": 0.5,
    }
    assert simulated(**settings, episodes=3).seats[0].exploration.epsilon[0] == 0.125
    assert simulated(**settings, episodes=3, epsilon_end=0.2).seats[0].exploration.epsilon[0] == 0.2


def linear_network(shapes):
    return torch.nn.Sequential(
        torch.nn.Flatten(), torch.nn.Dropout(), torch.nn.Linear(np.prod(shapes), 4)
    )


def test_the_reference_engine_takes_a_users_network():
    settings = {"learner": "dqn", "network": linear_network, "episodes": 5, "epsilon_start": 0.5}
    one, two = (simulated("reference", **settings) for _ in range(2))
    assert one.seats[0].network[2].in_features == 4 * 11 * 11
    assert torch.equal(one.seats[0].network[2].weight, two.seats[0].network[2].weight)
    assert not torch.equal(one.seats[0].network[2].weight, one.seats[0].target[2].weight)


@pytest.mark.parametrize("outputs", [3, 5, 32])
def test_a_network_with_the_wrong_number_of_outputs_is_refused(outputs):
    def network(shapes):
        return torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(np.prod(shapes), outputs))

    with pytest.raises(iblgrid.IblgridError, match=rf"give 4 values .* \(1, {outputs}\)"):
        iblgrid.Team(learner="dqn", engine="reference", network=network)


def test_the_callers_pytorch_generator_and_threads_are_left_as_they_were():
    threads = torch.get_num_threads()
    torch.set_num_threads(3)
    state = torch.get_rng_state()
    team = iblgrid.Team(learner="dqn", engine="reference", network=linear_network)
    team.train(3), team.evaluate(1)
    after = torch.get_num_threads()
    torch.set_num_threads(threads)
    assert after == 3 and torch.equal(torch.get_rng_state(), state)


def test_a_loss_that_is_not_finite_ends_that_run_and_reaches_no_table():
    settings = {"world": "rooms", "learner": "dqn", "episodes": 6, "agents": 2, "tasks": 300}
    design = iblgrid.Design(settings=settings, factors={"learning_rate": [1e-4, 1e12]})
    with pytest.raises(iblgrid.IblgridError, match=r"learning_rate=1000000000000.0 .* finite"):
        run(design)
    results = iblgrid.load("out")
    assert list(results.runs["learning_rate"]) == [1e-4]
    assert results.unfinished
    assert not any(
        b"1e+12" in table or b"1000000000000" in table for table in tables("out").values()
    )


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (["window=6"], "odd"),
        (["window=101"], "window"),
        (["window=3"], "pools twice"),
        (["agents=9"], "too few spawns"),
        (["tasks=540"], "free cells"),
        (["batch_size=64", "replay_capacity=50"], "replay_capacity"),
        (["device=cuda"], "reference engine"),
        (["spawn=dynamic"], "no effect"),
        (["decay=1"], "setting of ibl"),
    ],
)
def test_bad_settings_are_refused_before_anything_runs(refused, tmp_path, settings, cause):
    assert cause in refused("run", "four-rooms", *(f"--set={setting}" for setting in settings))
    assert not list(tmp_path.iterdir())


def test_a_missing_extra_or_gpu_is_named(refused, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    on_gpu = iblgrid.Design(engine="reference", settings={"learner": "dqn", "device": "cuda"})
    assert on_gpu.conditions()  # since a cluster's workers may have one
    with pytest.raises(iblgrid.IblgridError, match="no GPU where the run is played"):
        iblgrid.Team(engine="reference", **on_gpu.settings)
    monkeypatch.setattr("iblgrid.models.dqn.settings.find_spec", lambda name: None)
    assert "[torch]" in refused("run", "four-rooms", "--engine", "reference")
