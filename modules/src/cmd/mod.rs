//! `cmd.*`: runs commands. The functions differ in what they return, and in the order of their arguments.

mod execute;
mod options;
mod script;
#[cfg(test)]
mod tests;
mod values;

use sylvite_common::capability::{Host, ThisJob};
use sylvite_common::function::{Function, Kwargs, Reply, Result};
use sylvite_common::{functions, map};
use sylvite_macros::function;

use execute::{Stderr, execute};
use options::Options;

pub const FUNCTIONS: &[Function] = functions![run, shell, run_stdout, run_stderr, run_all, retcode, script::script];

/// Runs a command and returns its stdout and stderr together.
#[function("cmd.run", example = "salt '*' cmd.run 'df -h | grep /var' timeout=10")]
async fn run(
    host: &dyn Host,
    job: Option<&dyn ThisJob>,
    #[flatten(
        cmd,
        cwd,
        stdin,
        runas,
        group,
        shell,
        python_shell,
        env,
        clean_env,
        _template,
        rstrip,
        umask,
        output_encoding,
        output_loglevel,
        _log_callback,
        hide_output,
        timeout,
        reset_system_locale,
        ignore_retcode,
        _saltenv,
        _use_vt,
        redirect_stderr,
        bg,
        _password,
        _encoded_cmd,
        raise_err,
        prepend_path,
        success_retcodes,
        success_stdout,
        success_stderr
    )]
    options: Options,
    unknown: Kwargs,
) -> Result<Reply> {
    let ran = execute(host, job, options, unknown, Stderr::Merged).await?;
    Ok(Reply::new(ran.stdout, ran.job_retcode))
}

/// Runs a command in a shell and returns its stdout and stderr together.
#[function("cmd.shell", example = "salt '*' cmd.shell 'ls /etc | wc -l'")]
async fn shell(
    host: &dyn Host,
    job: Option<&dyn ThisJob>,
    #[flatten(
        cmd,
        cwd,
        stdin,
        runas,
        group,
        shell,
        env,
        clean_env,
        _template,
        rstrip,
        umask,
        output_encoding,
        output_loglevel,
        _log_callback,
        hide_output,
        timeout,
        reset_system_locale,
        ignore_retcode,
        _saltenv,
        _use_vt,
        bg,
        _password,
        prepend_path,
        success_retcodes,
        success_stdout,
        success_stderr
    )]
    options: Options,
    unknown: Kwargs,
) -> Result<Reply> {
    run(host, job, options, unknown).await
}

/// Runs a command and returns its stdout.
#[function("cmd.run_stdout", example = "salt '*' cmd.run_stdout 'ls' cwd=/srv")]
async fn run_stdout(
    host: &dyn Host,
    job: Option<&dyn ThisJob>,
    #[flatten(
        cmd,
        cwd,
        stdin,
        runas,
        group,
        shell,
        python_shell,
        env,
        clean_env,
        _template,
        rstrip,
        umask,
        output_encoding,
        output_loglevel,
        _log_callback,
        hide_output,
        timeout,
        reset_system_locale,
        ignore_retcode,
        _saltenv,
        _use_vt,
        _password,
        prepend_path,
        success_retcodes,
        success_stdout,
        success_stderr
    )]
    options: Options,
    unknown: Kwargs,
) -> Result<Reply> {
    let ran = execute(host, job, options, unknown, Stderr::Apart).await?;
    Ok(Reply::new(ran.stdout, ran.job_retcode))
}

/// Runs a command and returns its stderr.
#[function("cmd.run_stderr", example = "salt '*' cmd.run_stderr 'nginx -t'")]
async fn run_stderr(
    host: &dyn Host,
    job: Option<&dyn ThisJob>,
    #[flatten(
        cmd,
        cwd,
        stdin,
        runas,
        group,
        shell,
        python_shell,
        env,
        clean_env,
        _template,
        rstrip,
        umask,
        output_encoding,
        output_loglevel,
        _log_callback,
        hide_output,
        timeout,
        reset_system_locale,
        ignore_retcode,
        _saltenv,
        _use_vt,
        _password,
        prepend_path,
        success_retcodes,
        success_stdout,
        success_stderr
    )]
    options: Options,
    unknown: Kwargs,
) -> Result<Reply> {
    let ran = execute(host, job, options, unknown, Stderr::Apart).await?;
    Ok(Reply::new(ran.stderr, ran.job_retcode))
}

/// Runs a command and returns its `pid`, `retcode`, `stdout` and `stderr`.
#[function("cmd.run_all", example = "salt '*' cmd.run_all 'make check' cwd=/srv/app runas=deploy")]
async fn run_all(
    host: &dyn Host,
    job: Option<&dyn ThisJob>,
    #[flatten(
        cmd,
        cwd,
        stdin,
        runas,
        group,
        shell,
        python_shell,
        env,
        clean_env,
        _template,
        rstrip,
        umask,
        output_encoding,
        output_loglevel,
        _log_callback,
        hide_output,
        timeout,
        reset_system_locale,
        ignore_retcode,
        _saltenv,
        _use_vt,
        redirect_stderr,
        _password,
        _encoded_cmd,
        prepend_path,
        success_retcodes,
        success_stdout,
        success_stderr
    )]
    options: Options,
    unknown: Kwargs,
) -> Result<Reply> {
    let ran = execute(host, job, options, unknown, Stderr::Apart).await?;
    let all = map! { "pid" => ran.pid, "retcode" => ran.retcode, "stdout" => ran.stdout, "stderr" => ran.stderr };
    Ok(Reply::new(all, ran.job_retcode))
}

/// Runs a command and returns its exit status.
#[function("cmd.retcode", example = "salt '*' cmd.retcode 'test -f /etc/motd'")]
async fn retcode(
    host: &dyn Host,
    job: Option<&dyn ThisJob>,
    #[flatten(
        cmd,
        cwd,
        stdin,
        runas,
        group,
        shell,
        python_shell,
        env,
        clean_env,
        _template,
        umask,
        output_encoding,
        output_loglevel,
        _log_callback,
        timeout,
        reset_system_locale,
        ignore_retcode,
        _saltenv,
        _use_vt,
        _password,
        success_retcodes,
        success_stdout,
        success_stderr
    )]
    options: Options,
    unknown: Kwargs,
) -> Result<Reply> {
    let ran = execute(host, job, options, unknown, Stderr::Merged).await?;
    Ok(Reply::new(ran.retcode, ran.job_retcode))
}
