package cli

import (
	"errors"
	"os"
	"runtime/pprof"
)

// startProfiles begins to write PREFIX.cpu.prof. The function that it returns ends that, and adds PREFIX.heap.prof.
func startProfiles(prefix string) (stop func() error, err error) {
	if prefix == "" {
		return func() error { return nil }, nil
	}
	cpu, err := os.Create(prefix + ".cpu.prof")
	if err != nil {
		return nil, err
	}
	return func() error {
		pprof.StopCPUProfile()
		heap, err := os.Create(prefix + ".heap.prof")
		if err != nil {
			return errors.Join(err, cpu.Close())
		}
		return errors.Join(pprof.WriteHeapProfile(heap), heap.Close(), cpu.Close())
	}, pprof.StartCPUProfile(cpu)
}
