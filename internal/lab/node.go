package lab

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
)

const (
	configFile = "server.conf"
	logFile    = "server.log"
	socketFile = "server.sock"
)

// Node is one server process.
type Node struct {
	Addr  string // as announced to clients and peers
	Port  int    // of Addr
	ID    string // in the cluster
	Dir   string // holds its config, log and data
	Proxy *Proxy // what listens on Addr if the shape is Proxied, else nil

	lab   *Lab
	shard *Shard
	port  int      // the server's own
	flags []string // after the config file

	mu      sync.Mutex
	process *os.Process
	exited  chan struct{}
	admin   *conn
}

func newNode(s *Shard) (*Node, error) {
	l := s.lab
	port, err := l.reservePort()
	if err != nil {
		return nil, err
	}
	var id [20]byte
	rand.Read(id[:])
	n := &Node{
		Port: port, ID: hex.EncodeToString(id[:]), Dir: filepath.Join(l.sweeper.dir, strconv.Itoa(port)),
		lab: l, shard: s, port: port,
	}
	if l.shape.Proxied {
		if n.Port, err = l.reservePort(); err != nil {
			return nil, err
		}
		if n.Proxy, err = n.startProxy(n.Port); err != nil {
			return nil, err
		}
	}
	n.Addr = address(n.Port)
	return n, nil
}

// Socket is the path of the node's Unix socket.
func (n *Node) Socket() string { return filepath.Join(n.Dir, socketFile) }

// OwnAddr is where the server itself listens, behind its Proxy if it has one.
func (n *Node) OwnAddr() string { return address(n.port) }

// Kill ends the process at once, as a crash would.
func (n *Node) Kill() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.process == nil {
		return
	}
	_ = n.process.Kill() // it may have ended by itself
	<-n.exited
	if n.admin != nil {
		n.admin.close()
	}
	n.process, n.admin = nil, nil
}

// Restart kills the node if it runs, starts it again with the same address and
// files, and returns once it answers. Lab.Settle waits for the rest.
func (n *Node) Restart(ctx context.Context) error {
	n.Kill()
	exited, err := n.spawn()
	if err != nil {
		return fmt.Errorf("start %s: %w", n.lab.server, err)
	}
	var crash error
	err = Await(ctx, func() error {
		select {
		case <-exited:
			log, _ := os.ReadFile(filepath.Join(n.Dir, logFile))
			crash = fmt.Errorf("%s ended as it started; its log ends:\n%s", n.lab.server, log[max(0, len(log)-600):])
			return nil
		default:
			_, err := n.Info("server")
			return err
		}
	})
	return errors.Join(crash, err)
}

func (n *Node) spawn() (exited chan struct{}, err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.lab.ctx.Err() != nil {
		return nil, errClosed
	}
	log, err := os.OpenFile(filepath.Join(n.Dir, logFile), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.Command(n.lab.server, append([]string{filepath.Join(n.Dir, configFile)}, n.flags...)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = n.Dir, log, log
	n.lab.sweeper.adopt(cmd)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	exited = make(chan struct{})
	go func() {
		_ = cmd.Wait() // being killed is its usual end
		close(exited)
	}()
	n.process, n.exited = cmd.Process, exited
	return exited, nil
}

// Freeze stops the process: it accepts connections and answers nothing.
func (n *Node) Freeze() { n.signal(syscall.SIGSTOP) }

// Thaw lets a frozen node go on.
func (n *Node) Thaw() { n.signal(syscall.SIGCONT) }

func (n *Node) signal(sig syscall.Signal) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.process != nil {
		_ = n.process.Signal(sig) // fails only if it has ended
	}
}
