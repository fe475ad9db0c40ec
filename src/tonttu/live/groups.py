"""Which entities are groups of which."""

from collections.abc import Iterable

from tonttu.live.link import Entity


class Groups:
    """Each group's members at any depth, and each member's groups."""

    def __init__(self, entities: Iterable[Entity] = ()) -> None:
        direct = {entity.id: entity.members for entity in entities if entity.members}
        self._members: dict[str, list[str]] = {}
        self._groups: dict[str, list[str]] = {}
        for group, members in direct.items():
            found = self._members[group] = [*dict.fromkeys(x for x in members if x != group)]
            for member in found:  # It grows as it is read.
                found += [x for x in direct.get(member, ()) if x != group and x not in found]
                self._groups.setdefault(member, []).append(group)

    def members(self, entity: str) -> list[str]:
        """Return all that a command to this entity reaches, other than itself."""
        return self._members.get(entity, [])

    def holding(self, entity: str) -> list[str]:
        """Return the groups whose state a change of this entity may change."""
        return self._groups.get(entity, [])
