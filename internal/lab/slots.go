package lab

import (
	"slices"
	"strconv"
	"strings"
)

// SlotCount is the number of hash slots in a cluster.
const SlotCount = 16384

// Slot is the hash slot of a key, honouring a {hash tag}.
func Slot(key string) int {
	if _, rest, ok := strings.Cut(key, "{"); ok {
		if tag, _, ok := strings.Cut(rest, "}"); ok && tag != "" {
			key = tag
		}
	}
	var crc uint16 // CRC-16/XMODEM
	for i := range len(key) {
		crc ^= uint16(key[i]) << 8
		for range 8 {
			crc = crc<<1 ^ (crc>>15)*0x1021
		}
	}
	return int(crc % SlotCount)
}

func (l *Lab) dealSlots() {
	weights := l.shape.SlotWeights
	if weights == nil {
		weights = slices.Repeat([]int{1}, l.shape.Shards)
	}
	total := 0
	for _, w := range weights {
		total += w
	}
	// Each shard is sure of one slot, however small its weight.
	slot, dealt, spare := 0, 0, SlotCount-len(weights)
	for i, w := range weights {
		dealt += w
		for ; slot <= i+spare*dealt/total; slot++ {
			l.owners[slot].Store(int32(i))
		}
	}
}

func (s *Shard) owns(slot int) bool { return int(s.lab.owners[slot].Load()) == s.Index }

// Slots lists the shard's slots in order.
func (s *Shard) Slots() []int {
	var slots []int
	for slot := range SlotCount {
		if s.owns(slot) {
			slots = append(slots, slot)
		}
	}
	return slots
}

// Keys returns the first n keys of the form prefix+number that belong to the
// shard. The prefix must hold no hash tag.
func (s *Shard) Keys(prefix string, n int) []string {
	keys := make([]string, 0, n)
	for i := 1; len(keys) < n; i++ {
		if key := prefix + strconv.Itoa(i); s.owns(Slot(key)) {
			keys = append(keys, key)
		}
	}
	return keys
}

// Key returns the first of Keys. In braces it is a hash tag for the shard.
func (s *Shard) Key(prefix string) string { return s.Keys(prefix, 1)[0] }

// MoveSlot migrates a slot and its keys to another shard, by the steps that
// valkey-cli's reshard takes. It expects that no shard has failed over.
func (l *Lab) MoveSlot(slot int, to *Shard) error {
	source, target, number := l.Shards[l.owners[slot].Load()].Leader(), to.Leader(), strconv.Itoa(slot)
	if _, err := target.Do("CLUSTER", "SETSLOT", number, "IMPORTING", source.ID); err != nil {
		return err
	}
	if _, err := source.Do("CLUSTER", "SETSLOT", number, "MIGRATING", target.ID); err != nil {
		return err
	}
	migrate := []string{"MIGRATE", loopback, strconv.Itoa(target.Port), "", "0", "5000", "REPLACE"}
	if l.shape.Password != "" {
		migrate = append(migrate, "AUTH", l.shape.Password)
	}
	for {
		keys, err := source.Do("CLUSTER", "GETKEYSINSLOT", number, "100")
		if err != nil {
			return err
		}
		if keys == "" {
			break
		}
		if _, err := source.Do(slices.Concat(migrate, []string{"KEYS"}, strings.Split(keys, "\n"))...); err != nil {
			return err
		}
	}
	for _, n := range []*Node{target, source} {
		if _, err := n.Do("CLUSTER", "SETSLOT", number, "NODE", target.ID); err != nil {
			return err
		}
	}
	l.owners[slot].Store(int32(to.Index))
	return nil
}
