package record

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// Automatic recordings share budgetBytes, or a tenth of the free disk if that is less. Each run has a folder of
// numbered files, so that a long one can lose its quiet stretches and keep the rest.
const (
	budgetBytes   = 512 << 20
	partsInBudget = 32
	minBudget     = 1 << 20
	runTime       = "20060102-150405"
)

// Only these names are ever pruned.
var (
	runName  = regexp.MustCompile(`^\d{8}-\d{6}-([\w.-]*)\+\d+$`)
	partName = regexp.MustCompile(`^\d{6,}\` + Extension + `$`)
	nonWord  = regexp.MustCompile(`[^\w.-]+`)
)

func isPart(src io.ReaderAt) bool {
	path, _ := src.(file)
	return partName.MatchString(filepath.Base(string(path))) && runName.MatchString(filepath.Base(filepath.Dir(string(path))))
}

// An automatic store writes a run into the folder of automatic recordings, and prunes that.
type automatic struct {
	part
	root, label string
	budget      func() (int64, error)

	run   string
	count int
	stirs map[string]stir // of finished files
}

// Automatic returns a Store for a new run under root, with the label in its name. Nothing is created before the first round.
func Automatic(root, label string) Store {
	label = nonWord.ReplaceAllString(label, "_")
	return &automatic{root: root, label: label[:min(len(label), 80)], stirs: map[string]stir{}, budget: func() (int64, error) {
		var disk unix.Statfs_t
		err := unix.Statfs(root, &disk)
		return min(budgetBytes, int64(disk.Bavail)*int64(disk.Bsize)/10), err //nolint:unconvert // Bsize has another type on macOS
	}}
}

// Path names the run's one file, or its folder once it has had several.
func (a *automatic) Path() string {
	if a.count == 1 {
		return a.file.Name()
	} else if a.count > 1 {
		return a.run
	}
	return ""
}

func (a *automatic) SegmentBytes() int { return 0 }

func (a *automatic) Begin() (string, int64, error) {
	if err := os.MkdirAll(a.root, 0o700); err != nil {
		return "", 0, err
	}
	budget, err := a.budget()
	if err != nil {
		return "", 0, err
	}
	// What is pruned now must make room for all that is written until the next segment begins.
	room := min(segmentBytes, budget/2)
	if !a.prune(budget-room) && a.size < budget/partsInBudget || budget < minBudget {
		return "", 0, errors.New("the disk is nearly full")
	}
	if a.file == nil || a.size >= budget/partsInBudget || file(a.file.Name()).gone() {
		if err := a.nextPart(); err != nil {
			return "", 0, err
		}
		a.prune(budget - room)
	}
	return a.begin()
}

func (a *automatic) nextPart() error {
	for n := 1; a.run == ""; n++ {
		run := filepath.Join(a.root, fmt.Sprintf("%s-%s+%d", time.Now().Format(runTime), a.label, n))
		if err := os.Mkdir(run, 0o700); err == nil {
			a.run = run
		} else if !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	if err := os.MkdirAll(a.run, 0o700); err != nil { // the user may have cleared the folder
		return err
	}
	path := filepath.Join(a.run, fmt.Sprintf("%06d%s", a.count+1, Extension))
	err := a.next(path)
	if a.file != nil && a.file.Name() == path {
		a.count++
	}
	return err
}

// A stored is one file of an automatic recording.
type stored struct {
	path     string
	size     int64
	modified time.Time
	stir     stir
}

// parts lists the files of each run under root, oldest first.
func parts(root string) (runs [][]stored) {
	folders, _ := os.ReadDir(root) // what cannot be listed cannot be pruned or replayed
	for _, folder := range folders {
		if !folder.IsDir() {
			continue
		}
		var run []stored
		entries, _ := os.ReadDir(filepath.Join(root, folder.Name()))
		for _, e := range entries {
			path := filepath.Join(root, folder.Name(), e.Name())
			// An empty file has only just been created, and is yet to be claimed.
			if info, err := e.Info(); err == nil && isPart(file(path)) && info.Mode().IsRegular() && info.Size() > 0 {
				run = append(run, stored{path: path, size: info.Size(), modified: info.ModTime()})
			}
		}
		if len(run) > 0 {
			runs = append(runs, run)
		}
	}
	return runs
}

// prune removes files, the quietest and then the oldest first, and reports whether the rest fit the limit.
func (a *automatic) prune(limitBytes int64) bool {
	runs := parts(a.root)
	var total int64
	for _, p := range slices.Concat(runs...) {
		total += p.size
	}
	if total <= limitBytes {
		return true
	}
	stirs := map[string]stir{}
	for _, run := range runs {
		for i := range run {
			s, known := a.stirs[run[i].path]
			if !known {
				s = stirOf(run[i].path)
			}
			if run[i].stir = s; i < len(run)-1 {
				stirs[run[i].path] = s
			}
			// What led up to an event is worth more than other calm, and the latest calm may yet lead up to one.
			if s == eventful && i > 0 {
				run[i-1].stir = max(run[i-1].stir, troubled)
			}
			if i >= len(run)-2 && filepath.Dir(run[i].path) == a.run {
				run[i].stir = eventful
			}
		}
	}
	a.stirs = stirs
	all := slices.Concat(runs...)
	slices.SortStableFunc(all, func(a, b stored) int { return cmp.Or(cmp.Compare(a.stir, b.stir), a.modified.Compare(b.modified)) })
	for _, p := range all {
		if total > limitBytes && remove(p.path) {
			total -= p.size
		}
	}
	return total <= limitBytes
}

// stirOf returns the most that happened in a file.
func stirOf(path string) (most stir) {
	r, err := Open(path)
	if err != nil {
		return quiet
	}
	for _, s := range r.segments {
		most = max(most, s.Stir)
	}
	if len(r.marks) > 0 {
		return eventful
	}
	return most
}

// remove deletes a file unless it is being written, and its folder if that leaves it empty.
func remove(path string) bool {
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	defer f.Close()
	if !claim(f) {
		return false
	}
	err = os.Remove(path)
	_ = os.Remove(filepath.Dir(path))
	return err == nil || errors.Is(err, fs.ErrNotExist)
}

// A Run is one automatic recording.
type Run struct {
	Path      string
	Label     string
	Bytes     int64
	WrittenAt time.Time
}

// Runs lists the automatic recordings under root, the one that was written last first.
func Runs(root string) []Run {
	var runs []Run
	for _, files := range parts(root) {
		folder := filepath.Dir(files[0].path)
		run := Run{Path: folder, Label: runName.FindStringSubmatch(filepath.Base(folder))[1], WrittenAt: files[len(files)-1].modified}
		for _, f := range files {
			run.Bytes += f.size
		}
		runs = append(runs, run)
	}
	slices.SortStableFunc(runs, func(a, b Run) int { return b.WrittenAt.Compare(a.WrittenAt) })
	return runs
}
