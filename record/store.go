package record

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// create makes a file that only its owner can read, and never replaces one.
func create(path string) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL|os.O_APPEND, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil, existsError(path)
	} else if err != nil {
		return nil, fmt.Errorf("cannot create %q: %w", path, errors.Unwrap(err))
	}
	return f, nil
}

type existsError string

func (e existsError) Error() string {
	return fmt.Sprintf("%q exists already: choose another name", string(e))
}
func (existsError) Unwrap() error { return fs.ErrExist }

// claim locks a file until it is closed, and reports whether no other writer held it. A file system without locks
// can tell of none.
func claim(f *os.File) bool {
	return !errors.Is(unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK)
}

// A part is the file that a store is writing.
type part struct {
	file *os.File
	size int64
}

// next goes on to a new file. The old one stays claimed until then.
func (p *part) next(path string) error {
	f, err := create(path)
	if err != nil {
		return err
	}
	claim(f)
	if _, err := f.Write(header); err != nil {
		return errors.Join(err, f.Close(), os.Remove(path))
	}
	err = p.Close()
	*p = part{file: f, size: int64(len(header))}
	return err
}

// begin makes the segments so far durable, and says where the next will stand.
func (p *part) begin() (path string, offset int64, err error) {
	if !p.empty() {
		err = p.file.Sync()
	}
	return p.file.Name(), p.size, err
}

func (p *part) empty() bool { return p.size <= int64(len(header)) }

func (p *part) Write(data []byte) (int, error) {
	n, err := p.file.Write(data)
	p.size += int64(n)
	return n, err
}

// Close removes a file that got no round.
func (p *part) Close() error {
	switch {
	case p.file == nil:
		return nil
	case p.empty():
		return errors.Join(p.file.Close(), os.Remove(p.file.Name()))
	}
	return errors.Join(p.file.Sync(), p.file.Close())
}

// Rotation splits a recording into files that each open alone.
type Rotation struct {
	Bytes int64 // the most in one file; 0 is no limit
	Keep  int   // files, the newest; 0 keeps all
}

// A named store writes where the user said.
type named struct {
	part
	Rotation
	first string
	files []string // that it has written and still keeps
	count int
}

// Create starts a recording in a new file. With rotation, out.rec is followed by out.0002.rec and so on.
func Create(path string, rotation Rotation) (Store, error) {
	n := &named{Rotation: rotation, first: path, files: []string{path}, count: 1}
	if err := n.next(path); err != nil {
		return nil, err
	}
	return n, nil
}

func (n *named) Path() string { return n.files[len(n.files)-1] }

// A file ends once it is three quarters full, which leaves room for a segment with its last round and its summary.
func (n *named) SegmentBytes() int { return int(n.Bytes / 8) }

func (n *named) Begin() (string, int64, error) {
	for n.Bytes > 0 && !n.empty() && n.size > n.Bytes-min(n.Bytes/4, 2*segmentBytes) {
		n.count++
		extension := filepath.Ext(n.first)
		path := fmt.Sprintf("%s.%04d%s", strings.TrimSuffix(n.first, extension), n.count, extension)
		if err := n.next(path); err == nil {
			n.files = append(n.files, path)
		} else if !errors.Is(err, fs.ErrExist) {
			return "", 0, err
		}
	}
	for ; n.Keep > 0 && len(n.files) > n.Keep; n.files = n.files[1:] {
		if err := os.Remove(n.files[0]); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", 0, err
		}
	}
	return n.begin()
}
