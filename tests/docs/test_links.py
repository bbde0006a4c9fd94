from docs.pages import DOCS, PAGES, README, ROOT, anchors, links

INDEX = DOCS / "README.md"


def test_every_link_and_anchor_resolves():
    broken = [
        f"{page.relative_to(ROOT)}: {target}#{anchor}"
        for page in PAGES
        for target, anchor in links(page)
        if not (target.is_relative_to(ROOT) and target.exists()) or (anchor and anchor not in anchors(target))
    ]
    assert not broken, "\n".join(broken)


def test_the_index_leads_to_every_page():
    """It lists each page but those of a family, such as a platform's, which the family's page lists."""
    for page in DOCS.rglob("*.md"):
        family = page.parent.with_suffix(".md")
        index = README if page == INDEX else family if family.exists() else INDEX
        assert page in dict(links(index)), f"{index.name} has no link to {page.relative_to(ROOT)}"
