package lab

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

// A sweeper is a shell that waits on a pipe from this process. When the pipe
// closes, which the kernel sees to however we die, it kills the servers' process
// group, with any frozen or forked member, and removes their folder.
type sweeper struct {
	dir    string
	pipe   *os.File
	anchor *exec.Cmd // leads the group, so that it outlives any one server
	shell  *exec.Cmd
}

const (
	anchorScript = `trap '' HUP INT TERM; read _; exit 0`
	// A dying server can still add a file, hence the second try.
	sweepScript = `trap '' HUP INT TERM; read _; kill -s KILL -- "-$1"; rm -rf "$2" || { sleep 1; rm -rf "$2"; }`
)

func startSweeper() (*sweeper, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	start := func(script string, args ...string) (*exec.Cmd, error) {
		cmd := exec.Command("/bin/sh", append([]string{"-c", script, "shardtop-lab"}, args...)...)
		cmd.Stdin = r
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // out of reach of the terminal's Ctrl-C
		return cmd, cmd.Start()
	}
	s := &sweeper{pipe: w}
	if s.dir, err = os.MkdirTemp("", "shardtop-lab-"); err != nil {
		return nil, errors.Join(fmt.Errorf("make the lab's folder: %w", err), w.Close())
	}
	if s.anchor, err = start(anchorScript); err != nil {
		return nil, errors.Join(err, w.Close(), os.Remove(s.dir))
	}
	if s.shell, err = start(sweepScript, strconv.Itoa(s.anchor.Process.Pid), s.dir); err != nil {
		return nil, errors.Join(err, w.Close(), s.anchor.Wait(), os.Remove(s.dir))
	}
	return s, nil
}

// adopt makes a command that has yet to start one of those swept.
func (s *sweeper) adopt(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: s.anchor.Process.Pid}
}

func (s *sweeper) sweep() error {
	s.pipe.Close()
	err := s.shell.Wait()
	_ = s.anchor.Wait() // it may have been killed with its group
	if err != nil {
		return fmt.Errorf("remove %s: %w", s.dir, err)
	}
	return nil
}
