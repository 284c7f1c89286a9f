"""Every scenario, by name, in the order in which they run."""

from . import (
    conversations,
    files,
    functions,
    guards,
    hosted,
    media,
    media_output,
    other_apis,
    replay_rules,
    replies,
    reports,
    typed_output,
)

SCENARIOS = {
    name: scenario
    for topic in (
        replies,
        conversations,
        functions,
        typed_output,
        media,
        media_output,
        other_apis,
        files,
        hosted,
        guards,
        replay_rules,
        reports,
    )
    for name, scenario in topic.SCENARIOS.items()
}
