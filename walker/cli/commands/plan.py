"""`walker plan`."""

from walker.cli.flags.moved_file import check_moved_file, write_moved_file
from walker.cli.flags.options import locking, pacing, planning, variables
from walker.cli.flags.output_files import check_destination, timeline
from walker.cli.flags.parser import UsageError, command, concise, json_stream, option, show_sensitive, switch
from walker.cli.flags.project import ProjectFlags, project_flags
from walker.cli.flags.state_files import planning_state
from walker.cli.flags.summary import summary
from walker.cli.front_end import CommandFrontEnd
from walker.cli.session import Session
from walker.engine.results import PlanError
from walker.operations import plan as operation
from walker.operations.options import Options
from walker.store.plan import Plan


@command()
@option("out", "FILE", 'Save the plan, for "walker apply FILE".')
@option("generate-config-out", "FILE", "Write a resource block for each import block that has none, to this new file.")
@option("generate-moved-out", "FILE", "Write a moved block for each object that seems renamed, to this new file.")
@switch("detailed-exitcode", "Exit with 2 if there are changes, 0 if there are none, and 1 on an error.")
@switch("watch", "Refresh once, and plan again each time that a file is saved. It takes no lock.")
@summary
@json_stream
@concise
@show_sensitive
@project_flags
@planning
@variables
@pacing
@timeline
@locking
@planning_state
async def plan(
    session: Session,
    out: str | None,
    generate_config_out: str | None,
    generate_moved_out: str | None,
    detailed_exitcode: bool,
    watch: bool,
    json: bool,
    project_flags: ProjectFlags,
    options: Options,
) -> int:
    """Show what an apply would change."""
    session.narrate(json=json)
    if watch:
        from walker.cli.replanning import watch_plans

        refused = {
            "-out": out,
            "-generate-config-out": generate_config_out,
            "-generate-moved-out": generate_moved_out,
            "-detailed-exitcode": detailed_exitcode,
            "-timeline": session.timeline,
        }
        if flag := next((flag for flag, given in refused.items() if given), None):
            raise UsageError(f"-watch and {flag} do not go together: a watch only shows its plans.")
        if project_flags.many:
            raise UsageError("-watch is for one workspace. Name it with one -workspace, and leave out -all.")
        project_flags.refuse_for_one()
        return await watch_plans(session, options, json=json)
    if out:
        check_destination(session, "-out", out, "plan")
    if project_flags.many:
        if generate_config_out or generate_moved_out:
            flag = "-generate-config-out" if generate_config_out else "-generate-moved-out"
            raise UsageError(f"{flag} is for one workspace. Select it, and leave out -all and -workspace.")
        from walker.cli.cascades.project import ProjectCommand

        cascade = await ProjectCommand(session, project_flags, options, json=json).plan(out)
        if not cascade.ok:
            return 1
        changed = cascade.has_changes
    else:
        project_flags.refuse_for_one()
        if generate_moved_out:
            others = [session.path(name) for name in (out, generate_config_out) if name]
            check_moved_file(session.path(generate_moved_out), generate_moved_out, others)
        planned = await _plan_one(session, out, generate_config_out, options)
        if generate_moved_out:
            path = session.path(generate_moved_out)
            await write_moved_file(session, session.workspace, path, generate_moved_out, planned)
        changed = planned.has_changes or bool(planned.deferrals)
    session.report()
    if changed and not json and not session.environ.get("TF_IN_AUTOMATION"):
        session.view.say(f"\n{'─' * 77}\n\n{_next_step(out)}")
    return 2 if detailed_exitcode and changed else 0


async def _plan_one(session: Session, out: str | None, generated: str | None, options: Options) -> Plan:
    try:
        if generated:
            planned = await _plan_generating(session, generated, out, options)
        else:
            planned = await operation.plan(session.workspace, options, CommandFrontEnd(session))
    except PlanError as problem:
        _save(session, problem.plan, out)
        raise
    _save(session, planned, out)
    return planned


async def _plan_generating(session: Session, name: str, out: str | None, options: Options) -> Plan:
    from walker.operations.generation import is_in_module, plan_generating

    path = session.path(name)
    if out and not is_in_module(session.workspace, path):
        raise UsageError(
            "With -out, -generate-config-out must name a .tf file in the root module's folder. "
            "Otherwise the plan after the apply would destroy what was imported."
        )
    planned = await plan_generating(session.workspace, path, options, CommandFrontEnd(session))
    if path.exists():
        session.view.say(f"\nwalker has written the generated configuration to {name}. Review it before you apply.")
    return planned


def _save(session: Session, planned: Plan, out: str | None) -> None:
    if out:
        from walker.store.formats.plan_file import write_plan

        write_plan(planned, session.path(out), session.workspace.encryption.plan)


def _next_step(out: str | None) -> str:
    if not out:
        return 'Note: this plan was not saved with -out, so "walker apply" will plan again, and may find other changes.'
    import shlex

    return f"Saved the plan to: {out}\n\nTo perform exactly these actions, run:\n    walker apply {shlex.quote(out)}"
