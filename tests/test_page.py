"""The page, the terminal and videos, and the diagrams that they share."""

import contextlib
import dataclasses
import io
import json
import shutil
import socket
import threading
from types import SimpleNamespace

import jax
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from runs import saved_run, tiny, untrained

from muzero_jax import TrainedAgent
from muzero_jax.cli import main
from muzero_jax.core.errors import UsageError
from muzero_jax.envs.catalogue import make_task
from muzero_jax.play import terminal, video
from muzero_jax.play.diagram import diagram_of, tiles_of
from muzero_jax.play.episode import Episode
from muzero_jax.play.pictures import board_picture, minatar_picture
from muzero_jax.play.position import Position
from muzero_jax.play.web import server
from muzero_jax.play.web.app import make_app
from muzero_jax.play.web.curves import MOST_POINTS, curves_of
from muzero_jax.play.web.served import KEPT, Served
from muzero_jax.records.sheets import sheet_for
from muzero_jax.training.hardware.devices import Devices
from muzero_jax.training.storage.checkpoints import Shelf
from muzero_jax.training.storage.run_folder import RunFolder

MARKUP = "<img src=x onerror=alert(1)> &amp; 'é'"
QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking"


@pytest.fixture(scope="module")
def game(tmp_path_factory):
    return Served(saved_run(tmp_path_factory.mktemp("runs") / MARKUP))


@pytest.fixture(scope="module")
def pole(tmp_path_factory):
    path = tmp_path_factory.mktemp("pole")
    return Served(saved_run(path, "muzero-cartpole", agent__history=2, env__max_steps=6))


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium")
    flags = [*QUIET.split(), "--disable-component-update", "--disable-sync"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@contextlib.contextmanager
def visiting(browser, served):
    """The page must raise no error, and ask no other address for anything."""
    listener, problems = server.listen(0), []
    web = server.make_server(served, listener)
    threading.Thread(target=web.run, daemon=True).start()
    url, page = "http://{}:{}/".format(*listener.getsockname()), browser.new_page()
    expect.set_options(timeout=60_000)
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda sent: sent.url.startswith((url, "data:")) or problems.append(sent))
    page.goto(url)
    yield page
    page.close()
    assert not problems


def asking(served):
    client = make_app(served).test_client()
    return lambda route, **body: client.post(f"/api/{route}", json=body).json


def after(name, moves, **changes):
    config = tiny(env__name=name, **changes)
    position = Position(agent := TrainedAgent(config, make_task(config.env), None))
    for move in moves.split():
        position.push(move)
    return diagram_of(agent.task.name, position)


def set_up(name, start):
    """With the library's own legal moves, since ours take long to compile."""
    sheet = sheet_for(name, start)
    names = [move.uci() if name == "chess" else move.usi() for move in sheet.board.legal_moves]
    mover = int(sheet.board.turn != (name == "chess"))
    legal = [sheet.action(name) for name in names]
    return diagram_of(name, SimpleNamespace(sheet=sheet, legal=legal, mover=mover, outcome=None))


CHESS = "r3k2r/8/8/8/3Pp3/8/1p6/R3K3 b kq d3 0 1"
SHOGI = "4k4/2P6/9/6+r2/9/9/9/1B7/4K4 b 2GP3p 1"


def test_connect_four_drops_a_disc_to_the_lowest_free_cell():
    diagram = after("connect_four", "4 4 1")
    assert terminal.board_text(diagram).splitlines()[-2:] == [
        "   . . . O . . .",
        "   X . . X . . .",
    ]
    assert (diagram.turn, diagram.last) == (1, (35,))
    assert diagram.moves[3].targets == (24, 17, 10, 3, 38, 31)
    picture = board_picture(diagram)
    assert picture.getpixel((200, 314)) == (229, 72, 60)
    assert picture.getpixel((200, 257)) == (247, 201, 62)


def test_othello_turns_discs_and_offers_a_forced_pass_as_a_button():
    assert terminal.board_text(after("othello", "d3")).splitlines()[3:6] == [
        " 3 . . . X . . . .",
        " 4 . . . X X . . .",
        " 5 . . . X O . . .",
    ]
    (move,) = after("othello", "d3 c3 b3 b2 f5 a3 a1 c1").moves
    assert (move.name, move.targets) == ("pass", ())


def test_go_removes_a_captured_stone():
    diagram = after("go_9x9", "A2 A1 B1", env__size=3)
    assert terminal.board_text(diagram) == "   A B C\n 3 . . .\n 2 X . .\n 1 . X ."
    assert [move.name for move in diagram.moves][-2:] == ["C1", "pass"]
    assert "A1" not in [move.name for move in diagram.moves]


def test_chess_and_shogi_stand_as_their_libraries_have_them():
    rows = terminal.board_text(set_up("chess", CHESS)).splitlines()[1:]
    assert [row[3:] for row in rows] == str(sheet_for("chess", CHESS).board).splitlines()
    text = terminal.board_text(set_up("shogi", SHOGI)).splitlines()
    assert text[4] == " d  .  .  .  .  .  . +r  .  ."
    assert text[-2:] == ["Sente holds GG P", "Gote holds ppp"]
    assert board_picture(set_up("shogi", SHOGI)).size == (396, 484)


def test_small_screens_are_drawn_from_their_planes():
    tiles = tiles_of(np.eye(31)[np.arange(16).reshape(4, 4)])
    assert terminal.board_text(tiles).split()[:4] == [".", "2", "4", "8"]
    screen = np.zeros((10, 10, 4), bool)
    screen[9, 0, 0] = True
    picture = minatar_picture(screen)
    assert [picture.getpixel(at) for at in [(5, 195), (195, 5)]] == [(70, 130, 240), (18, 21, 27)]


def test_every_move_of_chess_and_shogi_can_be_clicked(browser, game):
    clicking = """async ([diagram, flipped]) => {
        const { showBoard } = await import("/static/board.js");
        const click = (spot) =>
            document.querySelector(`[data-spot="${spot}"]`).dispatchEvent(new Event("click"));
        return diagram.moves.map(({ source, targets, choice }) => {
            let played;
            showBoard(diagram, flipped, (action) => (played = action));
            click(typeof source === "string" ? diagram.turn + source : source);
            click(targets[0]);
            const choices = [...document.querySelectorAll(".choices button")];
            choices.find((button) => button.textContent === choice)?.click();
            return played;
        });
    }"""
    wanted = {"b2b1n", "b2a1q", "e8c8", "e4d3", "8h3c+", "8h3c", "7b7a+", "G*5b", "P*1b"}
    with visiting(browser, game) as page:
        expect(page.locator("#status")).to_have_text("Your move as X")
        for diagram in set_up("chess", CHESS), set_up("shogi", SHOGI):
            played = page.evaluate(clicking, [dataclasses.asdict(diagram), bool(diagram.turn)])
            assert played == [move.action for move in diagram.moves]
            wanted -= {move.name for move in diagram.moves}
    assert not wanted


def test_a_game_is_played_undone_and_reloaded_while_the_curves_grow(browser, game):
    with visiting(browser, game) as page:
        expect(page.locator("#name")).to_have_text(MARKUP)
        record = page.locator("#record b")
        page.select_option("#strength", "64")
        page.click('[data-spot="4"].live')
        expect(record).to_have_count(2)
        expect(record.first).to_have_text("5")
        visits = page.locator("#candidates td:nth-child(4)").all_inner_texts()
        assert (len(visits), sum(map(int, visits))) == (8, 64)
        expect(page.locator("#line span").first).to_have_text(record.last.inner_text())
        expect(page.locator("#values circle")).to_have_count(1)
        second = page.locator("#tree > details").nth(1)
        second.locator("summary").click()
        expect(second.locator("details").first).to_contain_text("Q")

        page.reload()
        expect(record).to_have_count(2)
        page.click("#undo")
        expect(record).to_have_count(0)
        page.select_option("#side", "1")
        expect(page.locator("#status")).to_have_text("Your move as O")
        page.select_option("#side", "01")
        page.click("#new")
        expect(record).to_have_count(0)
        for played, cell in enumerate([0, 3, 1, 4, 2]):
            page.click(f'[data-spot="{cell}"].live')
            expect(record).to_have_count(played + 1)
        expect(page.locator("#status")).to_have_text("X wins")

        with (game.folder.path / "metrics.jsonl").open("a") as file:
            file.write(
                json.dumps({"iteration": 3, "env_steps": 48, "seconds": 3, MARKUP: 7}) + "\n"
            )
        expect(page.locator("figcaption").last).to_have_text(f"{MARKUP}7")
        expect(page.locator("img")).to_have_count(1)  # the icon


def test_a_curve_can_be_drawn_against_steps_that_stay_at_zero(browser, game):
    drawing = """async () => {
        const { chart } = await import("/static/chart.js");
        return chart([[0, 2], [0, 1]], { width: 280, height: 130, xEnd: 0 }).outerHTML;
    }"""
    with visiting(browser, game) as page:
        assert "NaN" not in page.evaluate(drawing)


def test_an_episode_is_watched_to_its_end(browser, pole):
    with visiting(browser, pole) as page:
        expect(page.locator("#status")).to_have_text("Final return 6 after 6 steps")
        assert page.locator("#board img").evaluate("image => image.naturalWidth") == 480
        expect(page.locator("#candidates tr")).to_have_count(2)
        expect(page.locator("#values circle")).to_have_count(6)


def test_a_watched_agent_chooses_as_it_does_in_evaluation(pole):
    agent = pole.episodes().agent
    episode = Episode(agent, seed=3, drawn=False)
    while not episode.over:
        decision = agent.decide(episode._step)
        assert episode.advance().action == decision.action[0]
    assert episode._step.obs.actions[0, -1] == decision.action[0]


def test_tabs_do_not_disturb_each_other(game, pole):
    ask = asking(game)

    def search(*moves):
        answer = ask("move", moves=moves, simulations=16, iteration=2)
        return answer["thought"] | {"seconds": 0}, answer["position"]

    alone = search(0, 4)
    search(0, 8, 2)
    assert "not legal" in ask("position", moves=[0, 4, 4])["error"]
    assert search(0, 4) == alone

    ask = asking(pole)
    first, second = (ask("episode", seed=0)["token"] for _ in range(2))
    steps = [ask("step", token=x, simulations=2, iteration=2) for x in (first, first, second)]
    assert [step["steps"] for step in steps] == [1, 2, 1]
    for _ in range(KEPT - 1):
        ask("episode", seed=0)
    assert "no longer kept" in ask("step", token=first, simulations=2, iteration=2)["error"]


def test_a_new_game_takes_a_newer_checkpoint_and_nothing_compiles(game, caplog):
    ask, shelf = asking(game), Shelf(game.folder.checkpoints, Devices.of(1))

    def priors(iteration):
        thought = ask("move", moves=[], simulations=64, iteration=iteration)["thought"]
        return [move["prior"] for move in thought["moves"]]

    weights = jax.tree.map(np.zeros_like, game.games().agent.params)
    shelf.save(5, {"agent": jax.device_put(weights)})
    shelf.wait()
    (game.folder.checkpoints / "6").mkdir()  # damaged
    try:
        assert ask("agent")["iteration"] == 5
        with jax.log_compiles():
            assert priors(5) == pytest.approx([1 / 9] * 9)
            assert priors(2) != pytest.approx([1 / 9] * 9)
        assert "Compiling" not in caplog.text
    finally:
        for number in "56":
            shutil.rmtree(game.folder.checkpoints / number)


def test_other_sites_and_bad_requests_are_refused(game):
    client = make_app(game).test_client()

    def status(body=b'{"moves": []}', kind="application/json", **headers):
        return client.post(
            "/api/position", data=body, content_type=kind, headers=headers
        ).status_code

    assert status(Host="localhost:9000", Origin="http://localhost:9000") == 200
    assert status(Host="localhost:9000", Origin="http://localhost:9001") == 403
    assert status(Origin="null") == 403
    assert status(kind="text/plain") == 415
    assert status(b" " * 2**17) == 413
    for body in b"{", b"[" * 9999, b'{"moves": [true]}', b'{"moves": [-1]}', b'{"moves": [9]}':
        assert status(body) == 400
    assert status(b'{"moves": [0, 3, 1, 4, 2, 5]}') == 400
    assert "strength" in asking(game)("move", moves=[], simulations=10**6, iteration=2)["error"]
    for path in "/", "/api/curves", "/static/main.js":
        assert client.get(path, headers={"Host": "localhost.example"}).status_code == 400
    for path in "/run.json", "/static/../app.py", "/static/%2e%2e/app.py":
        assert client.get(path).status_code == 404
    assert client.get("/").headers["Content-Security-Policy"].startswith("default-src 'none'")


def test_it_listens_on_loopback_and_gives_way_if_its_usual_port_is_busy(monkeypatch, game, capsys):
    with socket.create_server(("127.0.0.1", 0)) as other:
        busy = other.getsockname()[1]
        monkeypatch.setattr(server, "USUAL_PORT", busy)
        with server.listen(None) as listener:
            assert listener.getsockname()[0] == "127.0.0.1"
            assert listener.getsockname()[1] != busy
        assert main(["serve", str(game.folder.path), "--port", str(busy)]) == 2
    assert f"Cannot listen on port {busy}" in capsys.readouterr().err


def test_a_run_with_no_checkpoint_yet_shows_its_thinned_curves(tmp_path):
    folder = RunFolder.at(tmp_path)
    with folder.writing(tiny(), {}):
        assert asking(Served(tmp_path))("agent")["waiting"]
        assert curves_of(folder) == {"curves": [], "latest": None}
    lines = [
        {"iteration": i, "env_steps": i, "seconds": i, "loss": i, "broken": float("nan")}
        for i in range(2 * MOST_POINTS)
    ]
    folder.replace("metrics.jsonl", "".join(json.dumps(x) + "\n" for x in lines) + '{"iter')
    (curve,) = curves_of(folder)["curves"]
    assert curve["values"] == [2 * i + 0.5 for i in range(MOST_POINTS)]
    assert curve["latest"] == 2 * MOST_POINTS - 1


def test_the_terminal_takes_piped_commands_until_they_end(game, monkeypatch, capsys):
    games = game.games()
    monkeypatch.setattr(terminal, "Thinker", lambda *_, **__: games._thinker)  # it is compiled
    typed = "undo\nstrength 16\n5\r\n5\nx\n\nundo\nstrength -1\nside both\n1\n4\n2\n5\nmoves\n3\n9"
    monkeypatch.setattr("sys.stdin", io.StringIO(typed))
    terminal.Table(games.agent, "first", None).run()
    said = capsys.readouterr().out
    for words in (
        "no move to take back",
        "visits",
        "O plays",
        "5 is not legal here",
        "'x' is not a move",
        "Strength is from 0",
        "3 6 7 8 9\n",
        "   X X X\n   O O 6\n   7 8 9\n\nX wins.",
        "The game is over",
    ):
        assert words in said
        said = said[said.index(words) :]


def test_the_terminal_reports_an_episode_and_draws_two_pixels_a_character(pole, capsys):
    terminal.watch(pole.episodes().agent, None, 0)
    assert capsys.readouterr().out.endswith("Return 6 after 6 steps.\n")
    picture = Image.new("RGB", (3, 2), "red")
    picture.putpixel((2, 1), (0, 0, 255))
    screen = terminal._screen(
        SimpleNamespace(problem="", diagram=None, picture=picture.copy), (9, 9)
    )
    assert screen.plain == "▀▀▀\n"
    assert screen.spans == [(0, 2, "#ff0000 on #ff0000"), (2, 3, "#ff0000 on #0000ff")]


def test_a_video_replaces_only_an_earlier_video(game, pole, tmp_path):
    file = tmp_path / "game.gif"
    video.save_video(pole.episodes().agent, file)
    with Image.open(file) as film:
        assert film.size == (480, 320)
    video.save_video(game.games().agent, file, simulations=0)
    with Image.open(file) as film:
        assert film.size == (399, 399)
        assert 6 <= film.n_frames <= 10
    Image.new("P", (1, 1)).save(file)
    for name, words in [
        ("game.gif", "exists"),
        ("game.mp4", "ends in .gif"),
        ("a/b.gif", "folder"),
    ]:
        with pytest.raises(UsageError, match=words):
            video.save_video(game.games().agent, tmp_path / name)
    with pytest.raises(UsageError, match="no way to draw kuhn_poker"):
        video.save_video(untrained(env__name="kuhn_poker"), tmp_path / "poker.gif")
    assert list(tmp_path.iterdir()) == [file]


def test_a_long_video_keeps_evenly_spaced_frames_and_its_last(monkeypatch):
    monkeypatch.setattr(video, "MOST_PIXELS", 8)
    cameras = (lambda shade=shade: Image.new("RGB", (1, 1), (shade, 0, 0)) for shade in range(100))
    shades = [frame.convert("RGB").getpixel((0, 0))[0] for frame in video._frames(cameras)]
    assert shades == [0, 16, 32, 48, 64, 80, 96, 99]
