package record

import "encoding/binary"

// An input is bytes being decoded. After its first failure it gives zeros.
type input struct {
	data []byte
	err  error
}

func (in *input) fail(err error) {
	if in.err == nil {
		in.data, in.err = nil, err
	}
}

func (in *input) unsigned() uint64 {
	n, size := binary.Uvarint(in.data)
	if size <= 0 {
		in.fail(errMalformed)
		return 0
	}
	in.data = in.data[size:]
	return n
}

func (in *input) signed() int64 {
	n := in.unsigned()
	return int64(n>>1) ^ -int64(n&1)
}

func (in *input) upTo(limit int) int {
	n := in.unsigned()
	if n > uint64(max(limit, 0)) {
		in.fail(errMalformed)
		return 0
	}
	return int(n)
}

// count reads the number of things that follow, each of which takes at least a byte.
func (in *input) count() int { return in.upTo(len(in.data) - 1) }

func (in *input) bytes() []byte {
	n := in.count()
	if n > len(in.data) {
		in.fail(errMalformed)
		return nil
	}
	data := in.data[:n]
	in.data = in.data[n:]
	return data
}

func (in *input) decode(data []byte, into any) {
	if err := unmarshal(data, into); err != nil {
		in.fail(err)
	}
}
