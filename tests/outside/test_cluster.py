"""A cluster in the console, with one of its hosts under the seccomp profile."""

from conftest import ADMIN_TOKEN, Server
from playwright.sync_api import expect
from test_tuning import confined


def test_the_console_lists_the_hosts_finds_their_players_and_tells_of_a_death(database, run, serve, browser, tmp_path):
    def start(command, **options):
        return run(confined(command), **options)

    first = Server(start, tmp_path, "", {"TICKSHARD_STORE": database})
    first.log_in(7, "Ada")
    second = serve(TICKSHARD_STORE=database)
    page = browser.new_page()
    page.set_default_timeout(60_000)
    page.goto(second.url)
    page.get_by_label("Admin token").fill(ADMIN_TOKEN)
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("row").filter(has_text=first.listen)).to_contain_text("serving", timeout=60_000)
    expect(page.get_by_role("row").filter(has_text=second.listen)).to_contain_text("2 (this one)")

    page.goto(f"{second.url}/#/find/ada")
    expect(page.get_by_role("link", name="scene 1, line 1")).to_be_visible(timeout=60_000)
    first.process.kill()
    expect(page.locator("#alerts")).to_contain_text(f"Host 1 at {first.listen} is silent", timeout=60_000)
