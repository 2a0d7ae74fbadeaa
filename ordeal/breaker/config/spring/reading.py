"""Each breaker of an application, in every meaning that its files allow."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from ....core.errors import ConfigError, did_you_mean
from ....core.files import StrPath
from ..origin import Origin
from .binder import Binder
from .binding import bind
from .guesses import Guesses, Needs, Question, each_way, toml_line
from .keys import BREAKER
from .options import Options
from .properties import relaxed
from .sections import Sections
from .sources import Sources

MAX_MEANINGS = 3000

Settings = dict[str, Any]


@dataclass(frozen=True)
class Meaning:
    """A breaker's settings under one way of guessing."""

    config: Settings
    origin: Origin
    guesses: Guesses
    problems: Sequence[str]

    @property
    def settings(self) -> Hashable:
        return tuple(self.config.items()), self.origin.traffic


class Application:
    def __init__(self, path: StrPath, options: Options) -> None:
        self._options, self._sources = options, Sources(path)
        self.file = str(self._sources.path)
        chosen = self._chosen()
        self._sections = {chosen or (): self._load(chosen or ())}
        # What other profiles say is tried if none is chosen, and only mentioned otherwise.
        self._others: dict[tuple[str, ...], Sections | ConfigError] = {}
        for profiles in self._sources.profile_choices():
            try:
                self._others[profiles] = self._load(profiles)
            except ConfigError as error:
                self._others[profiles] = error
        self._is_chosen = chosen is not None
        (self._own,) = self._sections.values()

    def _chosen(self) -> tuple[str, ...] | None:
        sources, given = self._sources, self._options.profiles
        if given is None:
            named = [sources.named_profile] if sources.named_profile else sources.activation.chosen
            return tuple(named) or None
        sources.load(sources.activation.active(given))
        known = sorted(
            {
                "default",
                *sources.activation.chosen,
                *(name for each in sources.profile_choices() for name in each),
            }
        )
        for name in given:
            if name not in known:  # A slip would judge the wrong settings.
                hint = did_you_mean(name, known)
                raise ConfigError(
                    f"{self.file}: nothing here or beside it has the profile {name!r}. {hint}"
                )
        return tuple(dict.fromkeys([*given, *filter(None, [sources.named_profile])]))

    def _load(self, profiles: Sequence[str]) -> Sections:
        return Sections(self._sources.load(self._sources.activation.active(profiles)))

    def _candidates(self) -> dict[tuple[str, ...], Sections]:
        others = {} if self._is_chosen else self._others
        return self._sections | {
            key: each for key, each in others.items() if isinstance(each, Sections)
        }

    def names(self, wanted: str | None = None) -> list[str]:
        """Return the name of each breaker, or only the one that is `wanted`."""
        sections = [each.modules[BREAKER] for each in self._candidates().values()]
        instances = {key: level.name for each in sections for key, level in each.instances.items()}
        configs = {key: level.name for each in sections for key, level in each.configs.items()}
        if not instances and not configs:
            raise ConfigError(
                " ".join(
                    [
                        f"{self.file}: there is no breaker under resilience4j.circuitbreaker.",
                        *self._hints(),
                    ]
                )
            )
        if wanted is None:
            return list((instances or configs).values())
        if name := (configs | instances).get(relaxed(wanted)):
            return [name]
        known = [*instances.values(), *configs.values()]
        raise ConfigError(
            f"{self.file}: there is no breaker named {wanted!r}. {did_you_mean(wanted, known)}"
        )

    def _hints(self) -> list[str]:
        hints = [*_strays(self._own)[:3], *self._own.loaded.unread]
        for profiles, other in self._others.items():
            if isinstance(other, ConfigError):
                hints.append(str(other))
            elif other.breakers:
                hints.append(f"The profile {profiles[0]!r} has one.")
        return list(dict.fromkeys(hints))

    def only_name(self, wanted: str | None) -> str:
        names = self.names(wanted)
        if len(names) > 1:
            shown = ", ".join(names[:20])
            raise ConfigError(
                f"{self.file}: has several breakers. Set instance to one of: {shown}."
            )
        return names[0]

    def settle(self, name: str, verdict: Callable[[Meaning], Hashable]) -> list[Meaning] | Needs:
        """Return a breaker's meanings if all have one verdict, or else what would settle it."""
        meanings = list(islice(each_way(self._binding(name)), MAX_MEANINGS + 1))
        problems = [problem for each in meanings for problem in each.problems]
        matters = list(dict.fromkeys(key for each in meanings for key in each.guesses.answers))
        if not problems and len(meanings) <= MAX_MEANINGS:
            distinct = {each.settings: each for each in meanings}
            verdicts = {key: verdict(each) for key, each in distinct.items()} if matters else {}
            matters = _deciding(matters, meanings, verdicts)
            if not matters:
                return _with_note(meanings, varied=len(distinct) > 1)
        asked = (
            q for each in meanings for key in matters for q in each.guesses.questions.get(key, ())
        )
        return Needs.of(problems, asked)

    def _binding(self, name: str) -> Callable[[Guesses], Meaning]:
        """Prepare the choice of profiles, leaving out those that change nothing here."""
        plain: dict[Hashable, tuple[str, ...]] = {}
        candidates = self._candidates()
        for profiles, sections in candidates.items():
            if sections.has(BREAKER, name):
                first = self._bind(sections, name, Guesses(()))
                asked = tuple(q.subject for each in first.guesses.questions.values() for q in each)
                plain.setdefault((first.settings, asked, tuple(first.problems)), profiles)
        options = list(plain.values())
        named = [profiles for profiles in options if profiles]
        likeliest = next((each for each in named if "prod" in each[0]), named[0] if named else ())
        question = Question(
            "which profile is active",
            f"{self.file}: some settings of {name} apply only with the profile "
            f"{' or '.join(repr(', '.join(each)) for each in named)}, "
            "and none is chosen. Answer [] for none.",
            "breaker.spring",
            toml_line("profiles", likeliest),
        )
        broken = [str(each) for each in self._others.values() if isinstance(each, ConfigError)]
        warnings = [f"A profile's files could not be read. {each}" for each in broken]
        if self._is_chosen and self._options.profiles is None:
            warnings += self._other_profiles(name)

        def work(guesses: Guesses) -> Meaning:
            sections = candidates[guesses.pick("profiles", options, question)]
            meaning = self._bind(sections, name, guesses, warnings)
            if self._is_chosen or not broken:
                return meaning
            return replace(meaning, problems=[*meaning.problems, *broken])

        return work

    def _other_profiles(self, name: str) -> list[str]:
        """The profile that a file activates is often a developer's, which deployments override."""
        own = self._bind(self._own, name, Guesses(())).settings
        differing = [
            profiles[0]
            for profiles, other in self._others.items()
            if isinstance(other, Sections) and other.has(BREAKER, name)
            if self._bind(other, name, Guesses(())).settings != own
        ]
        shown = ", ".join(dict.fromkeys(differing))
        return (
            [f"The settings differ under {shown}. To judge those, choose that profile."]
            if shown
            else []
        )

    def _bind(
        self, sections: Sections, name: str, guesses: Guesses, warnings: Sequence[str] = ()
    ) -> Meaning:
        binder, loaded = Binder(sections, self._options, guesses, name), sections.loaded
        sections.resolver.variables.clear()
        config, traffic = bind(binder)
        profiles = [each for each in loaded.profiles or () if each != "default"]
        files = ", ".join(str(file.path) for file in loaded.files.values())
        notes = [f"From {files}{', with the profiles ' + ', '.join(profiles) if profiles else ''}."]
        if variables := sorted(sections.resolver.variables):
            notes.append(f"Placeholders take {', '.join(variables)} from the environment.")
        warned = (*loaded.unread, *_strays(sections), *binder.warnings, *warnings)
        said = (tuple(dict.fromkeys(each)) for each in ((*notes, *binder.notes), warned))
        origin = Origin(
            name,
            self.file,
            next(said),
            next(said),
            tuple(traffic.items()),
            binder.needs_time_limiter,
        )
        return Meaning(config, origin, guesses, binder.problems)


def _strays(sections: Sections) -> list[str]:
    return [
        f"{each.place} stands where Spring does not look: expected instances.NAME.KEY or "
        "configs.NAME.KEY under resilience4j and a module."
        for each in islice(sections.strays.values(), 10)
    ]


def _deciding(
    matters: list[Hashable], meanings: Sequence[Meaning], verdicts: dict[Hashable, Hashable]
) -> list[Hashable]:
    """Leave out each matter without which the others still decide the verdict."""
    if len(set(verdicts.values())) <= 1:
        return []
    results = [(each.guesses.answers, verdicts[each.settings]) for each in meanings]
    for matter in matters[::-1]:
        rest = [each for each in matters if each != matter]
        groups = {(tuple(map(answers.get, rest)), verdict) for answers, verdict in results}
        if len(groups) == len({key for key, _ in groups}):
            matters = rest
    return matters


def _with_note(meanings: list[Meaning], *, varied: bool) -> list[Meaning]:
    if not varied:
        return meanings[:1]
    questions = (q for each in meanings for asked in each.guesses.questions.values() for q in asked)
    subjects = "; ".join(dict.fromkeys(question.subject for question in questions))
    note = (
        f"The verdict is the same for every answer to: {subjects}. The figures and the blind "
        "spots are those of one answer."
    )
    return [
        replace(each, origin=replace(each.origin, notes=(*each.origin.notes, note)))
        for each in meanings
    ]


def read_one(path: StrPath, instance: str | None, options: Options) -> Settings:
    """Return the arguments of `BreakerConfig`. With no verdict to go by, any doubt is an error."""
    application = Application(path, options)
    found = application.settle(application.only_name(instance), lambda each: each.settings)
    if isinstance(found, Needs):
        raise ConfigError(found.message(application.file))
    return found[0].config | {"origin": found[0].origin}
