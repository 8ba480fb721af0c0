import json

import pytest


@pytest.fixture
def skills(tmp_path, make_agent):
    for name in ("refunds", "payroll"):
        (tmp_path / name / "references").mkdir(parents=True)
        (tmp_path / name / "SKILL.md").write_text(f"---\nname: {name}\ndescription: About {name}.\n---\nDo {name}.")
    make_agent({"skills_dir": tmp_path, "agent": {"skill_names": ["refunds", "absent"]}})
    return tmp_path


def test_named_skills_are_listed_and_read_with_no_path_shown(skills, use, offered, chatkit, caplog):
    assert use("read_skill", name="refunds").calls[0].result.endswith("Do refunds.")
    assert offered() == ["read_skill"]
    request = json.dumps(chatkit.model.requests[-1].body)
    assert "- refunds: About refunds." in request
    assert "payroll" not in request
    assert skills.name not in request
    assert "Skill absent" in caplog.text


def test_a_long_file_is_read_in_pages(skills, use, chatkit):
    (skills / "refunds/references/policy.md").write_text("a" * 19_900 + "the end")
    use("read_skill", name="refunds", path="references/policy.md")

    assert chatkit.model.requests[-1].body["messages"][-1]["content"].endswith("call again with offset 19900.]")
    assert use("read_skill", name="refunds", path="references/policy.md", offset=19_900).calls[0].result == "the end"


def test_nothing_else_can_be_read(skills, use):
    other = skills / "payroll/SKILL.md"
    (skills / "refunds/.env").write_text("KEY=1")
    (skills / "refunds/link").symlink_to(other)
    paths = ["../payroll/SKILL.md", str(other), "link", ".env", "references", "absent.md"]

    assert use("read_skill", name="payroll").calls[0].error == "No such skill."
    assert {use("read_skill", name="refunds", path=path).calls[0].error for path in paths} == {
        "The skill has no such file."
    }


def test_a_folder_alone_offers_nothing(skills, make_agent, offered):
    make_agent({"skills_dir": skills})

    assert offered() == []
