package ui

import (
	"fmt"
	"testing"
)

// BenchmarkFrame times what a round costs each screen: reading the scene from memory, and drawing it.
func BenchmarkFrame(b *testing.B) {
	for _, shards := range []int{50, 500} {
		src := incident(shards).live()
		last := len(src.moments) - 1
		for _, tab := range newTabs() {
			b.Run(fmt.Sprintf("nodes=%d/%s", 2*shards, tab.short), func(b *testing.B) {
				d := drive(src, Options{}, 160, 50).keys(tab.key)
				b.ReportAllocs()
				for b.Loop() {
					src.moments[last], src.moments[last-1] = src.moments[last-1], src.moments[last] // so that each round is new
					d.send(roundMsg{})
				}
			})
		}
	}
}
