"""SIGTERM or Ctrl-C ends a process, with its cleaning done, wherever it arrives."""

import functools
import signal
import subprocess
import sys
import textwrap

import pytest

_START = """
import _thread, queue, signal, sys, threading, time
from pretrain_ops.processes import recognising_stops, unwind_on_sigterm
unwind_on_sigterm(and_ctrl_c=True)
STOP = int(sys.argv[1])
"""
either_signal = pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT], ids=["SIGTERM", "Ctrl-C"])


def printed_until_terminated(program, stop, **how):
    command = [sys.executable, "-c", _START + textwrap.dedent(program), str(int(stop))]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=60, **how)
    assert ended.returncode == 128 + stop, ended.stderr
    return ended.stdout.strip()


@either_signal
@pytest.mark.parametrize("swallow", ["Finalised()", "catch_everything()"])
def test_an_exit_that_is_swallowed_is_raised_again(swallow, stop):
    program = f"""
    class Finalised:
        def __del__(self):
            signal.raise_signal(STOP)

    def catch_everything():
        try:
            signal.raise_signal(STOP)
        except BaseException:
            time.sleep(0.3)

    try:
        {swallow}
        time.sleep(3600)
    finally:
        print("cleaned")
    """
    assert printed_until_terminated(program, stop) == "cleaned"


@either_signal
def test_a_lock_that_the_cleaning_needs_is_not_left_held(stop):
    program = """
    connections = queue.Queue()

    def signal_as_the_lock_is_taken():
        while sys._current_frames()[threading.main_thread().ident].f_back.f_code.co_name != "put":
            time.sleep(0.01)
        time.sleep(0.1)
        _thread.interrupt_main(STOP)  # Unlike a real signal, this does not end the wait for the lock.
        connections.mutex.release()

    def request():
        threading.Thread(target=signal_as_the_lock_is_taken).start()
        connections.put(None)

    connections.mutex.acquire()
    try:
        request()
        time.sleep(3600)
    finally:
        print(connections.mutex.locked())
    """
    assert printed_until_terminated(program, stop) == "False"


@either_signal
def test_sigterm_does_not_break_off_the_cleaning(stop):
    program = """
    try:
        signal.raise_signal(STOP)
    finally:
        signal.raise_signal(signal.SIGTERM)
        try:
            raise OSError
        except OSError:
            signal.raise_signal(signal.SIGTERM)
        time.sleep(0.5)
        print("cleaned")
    """
    assert printed_until_terminated(program, stop) == "cleaned"


@either_signal
def test_a_fork_does_not_leave_the_logs_locked(stop):
    program = """
    import functools, os
    os.register_at_fork(after_in_parent=functools.partial(_thread.interrupt_main, STOP))
    sys.modules.pop("logging", None)
    import logging  # Its hook, which frees the lock, must come after ours.

    try:
        if not os.fork():
            os._exit(0)
        time.sleep(3600)
    finally:
        other = threading.Thread(target=logging.getLogger, args=["other"], daemon=True)
        other.start()
        other.join(20)
        print("blocked" if other.is_alive() else "free")
    """
    assert printed_until_terminated(program, stop) == "free"


@either_signal
def test_a_stop_while_a_tokenizer_is_trained_is_not_blamed_on_the_spec(stop):
    program = """
    from pretrain_ops.tokenization.sentencepiece_training import train_model

    def lines():
        yield "some text"
        signal.raise_signal(STOP)

    with recognising_stops():
        train_model(lines(), 100, {})
    """
    assert printed_until_terminated(program, stop) == ""


def test_a_failure_of_the_cleaning_is_still_told():
    program = """
    try:
        with recognising_stops():
            try:
                signal.raise_signal(STOP)
            finally:
                raise OSError("the job is still running")
    except OSError as error:
        print(error)
    time.sleep(3600)
    """
    assert printed_until_terminated(program, signal.SIGTERM) == "the job is still running"


def test_a_second_ctrl_c_breaks_off_the_cleaning():
    program = """
    try:
        signal.raise_signal(STOP)
    finally:
        try:
            signal.raise_signal(STOP)
        except KeyboardInterrupt:
            print("broken off")
    """
    assert printed_until_terminated(program, signal.SIGINT) == "broken off"


def test_a_background_job_still_ignores_ctrl_c():
    program = """
    signal.raise_signal(signal.SIGINT)
    print("went on")
    signal.raise_signal(STOP)
    """
    in_the_background = functools.partial(signal.signal, signal.SIGINT, signal.SIG_IGN)
    assert printed_until_terminated(program, signal.SIGTERM, preexec_fn=in_the_background) == "went on"
