package model

import (
	"fmt"
	"math"
	"strconv"
)

// A Unit says what a number measures, and so how it is written.
type Unit string

// The units, named as the manual names them.
const (
	Count     Unit = "count"
	PerSecond Unit = "per second"
	Percent   Unit = "percent"
	Ratio     Unit = "ratio"
	Bytes     Unit = "bytes"        // of a value or a stream, written in powers of 1000
	Memory    Unit = "memory bytes" // written in powers of 1024, as maxmemory is set
	ByteRate  Unit = "bytes per second"
	Bandwidth Unit = "network bytes per second" // written in bits, as links are rated
	Seconds   Unit = "seconds"
	TimeShare Unit = "seconds per second"
)

// Known reports whether v is a value and not the NaN that stands for unknown.
func Known(v float64) bool { return !math.IsNaN(v) }

// OrZero returns v, or 0 if it is unknown. It is for optional parts of a sum.
func OrZero(v float64) float64 {
	if Known(v) {
		return v
	}
	return 0
}

// Format writes a value with its unit, as it would stand in a sentence: "1.5 MB", "181 Mbit/s", or "-" if unknown.
func (u Unit) Format(v float64) string {
	if !Known(v) || math.IsInf(v, 0) {
		return "-"
	}
	switch u {
	case PerSecond:
		return Count.Format(v) + "/s"
	case Percent:
		return strconv.FormatFloat(v, 'f', 0, 64) + "%"
	case Ratio:
		return short(v) + "x"
	case Bytes:
		return scaled(v, 1000, " B", " KB", " MB", " GB", " TB", " PB")
	case Memory:
		return scaled(v, 1024, " B", " KiB", " MiB", " GiB", " TiB", " PiB")
	case ByteRate:
		return Bytes.Format(v) + "/s"
	case Bandwidth:
		return scaled(v*8, 1000, " bit/s", " kbit/s", " Mbit/s", " Gbit/s", " Tbit/s")
	case Seconds:
		return duration(v)
	case TimeShare:
		return short(v*1000) + " ms/s"
	default:
		return scaled(v, 1000, "", "k", "M", "G", "T")
	}
}

// Cell writes a value in few characters, for a column whose title names the unit.
func (u Unit) Cell(v float64) string {
	if !Known(v) || math.IsInf(v, 0) {
		return "-"
	}
	switch u {
	case PerSecond, Bytes, ByteRate:
		return Count.Format(v)
	case Memory:
		return scaled(v, 1024, "B", "K", "M", "G", "T", "P")
	case Bandwidth:
		return Count.Format(v * 8 / 1e6)
	case TimeShare:
		return Count.Format(v * 1000)
	default:
		return u.Format(v)
	}
}

// short keeps one decimal below ten, unless the value is whole or would show as zero.
func short(v float64) string {
	switch size := math.Abs(v); {
	case size < 0.05:
		return "0"
	case size < 9.95 && math.Abs(v-math.Round(v)) >= 0.05:
		return strconv.FormatFloat(v, 'f', 1, 64)
	}
	return strconv.FormatFloat(v, 'f', 0, 64)
}

func scaled(v, step float64, units ...string) string {
	i := 0
	for ; math.Abs(v) >= 999.5 && i < len(units)-1; i++ {
		v /= step
	}
	if i > 0 && math.Abs(v) < 9.95 {
		return strconv.FormatFloat(v, 'f', 1, 64) + units[i]
	}
	return short(v) + units[i]
}

func duration(seconds float64) string {
	switch whole := int64(math.Round(seconds)); {
	case seconds <= 0:
		return "0s"
	case seconds < 0.001:
		return short(seconds*1e6) + "us"
	case seconds < 0.9995:
		return short(seconds*1e3) + "ms"
	case whole < 120:
		return short(seconds) + "s"
	case whole < 2*3600:
		return fmt.Sprintf("%dm", (whole+30)/60)
	case whole < 48*3600:
		return short(seconds/3600) + "h"
	}
	return short(seconds/86400) + "d"
}

// Plural counts a noun that takes an s: "1 shard", "5 shards".
func Plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}
