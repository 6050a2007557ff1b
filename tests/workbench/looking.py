"""What a person sees in a workbench, read back from its elements."""

TABS = ["Gradient", "Diagram and cost", "Tuned CPU code", "GPU threads", "Loops and memory"]

# A cell's position, from the captions and headers around it.
POSITIONS = """cells => cells.map(cell => {
    const table = cell.closest("table");
    const facet = [...table.querySelectorAll("caption span")].map(s => s.textContent.split("=")[1]);
    const row = cell.parentElement.querySelector("th[scope=row]");
    const column = table.rows[0].cells[cell.cellIndex];
    const named = [row, column].filter(head => head?.scope).map(head => head.textContent);
    return [...facet, ...named].map(Number);
})"""


def grid(card, name, where=".stage"):
    return card.locator(f'{where} figure[data-name="{name}"]')


def positions(cells):
    return [tuple(cell) for cell in cells.evaluate_all(POSITIONS)]


def cell(figure, *position):
    cells = figure.locator("td[data-at]")
    return cells.nth(positions(cells).index(position))


def lit(figure):
    return set(positions(figure.locator("td.lit:not(.padding)")))


def now(figure):
    (position,) = positions(figure.locator("td.now"))
    return position


def addresses(card, name, state):
    slots = card.locator(f'.buffer[data-name="{name}"] .slot.{state}')
    return slots.evaluate_all("slots => slots.map(slot => Number(slot.dataset.at))")


def open_tab(card, name):
    card.get_by_role("tab", name=name).click()
    return card.get_by_role("tabpanel", name=name)


def button(card, name):
    return card.get_by_role("button", name=name, exact=True)
