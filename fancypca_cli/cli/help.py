"""Help that gives a command's options under headings, with the common ones first."""

import click

_COMMON = "Options"
_HEADINGS = {
    "What the copies are like": "format quality keep_originals balance",
    "Which files to take": "exclude files_from max_megapixels",
    "Labels, masks and splits": "layout val_fraction hold_out masks photos carry plain",
    "How to run": "skip_bad workers shard scheduler as_json quiet",
}
_HEADING_OF = {name: heading for heading, names in _HEADINGS.items() for name in names.split()}
_FEW_OPTIONS = 8


class Command(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        parameters = self.get_params(ctx)
        if len(parameters) <= _FEW_OPTIONS:
            super().format_options(ctx, formatter)
            return
        sections: dict[str, list[tuple[str, str]]] = {name: [] for name in [_COMMON, *_HEADINGS]}
        for parameter in parameters:
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                sections[_HEADING_OF.get(parameter.name or "", _COMMON)].append(record)
        for heading, records in sections.items():
            if records:
                with formatter.section(heading):
                    formatter.write_dl(records)


class Group(click.Group):
    command_class = Command

    def list_commands(self, ctx: click.Context) -> list[str]:
        """In the order in which they are used."""
        return ["tune", "fit", "augment", "check", "preview", "layout", "show", "merge"]
