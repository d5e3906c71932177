package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2/unstable"
)

// An entry is one key of a TOML file with its value, or a table's heading.
type entry struct {
	path    []string // from the top of the file, in lower case with hyphens
	values  []string // one, unless it is a list
	line    int
	heading bool
}

// A mistake is something wrong on one line. It quotes no value, since any of them may be a password.
type mistake struct {
	line int
	err  error
}

const maxMistakes = 20

var (
	errSyntax = errors.New(`not valid TOML; write name = "value", with straight quotes around any text or unit`)
	errNested = errors.New("expected a value or a list of values")
)

// parseTOML reads on past a line that is not TOML, so that one run finds every mistake.
func parseTOML(text string) ([]entry, []mistake) {
	var r tomlReader
	for text != "" && len(r.mistakes) <= maxMistakes {
		text = r.read(text)
	}
	return r.entries, r.mistakes
}

type tomlReader struct {
	parser   unstable.Parser
	table    []string
	newlines int // before counted
	counted  int // an offset in the parser's text

	entries  []entry
	mistakes []mistake
}

// read returns what follows the first line that is not TOML.
func (r *tomlReader) read(text string) string {
	r.parser.Reset([]byte(text))
	r.counted = 0
	for r.parser.NextExpression() {
		node := r.parser.Expression()
		if node.Kind == unstable.KeyValue {
			r.keyValue(r.table, node)
			continue
		}
		heading := r.key(nil, node)
		heading.heading, r.table = true, heading.path
		r.entries = append(r.entries, heading)
	}
	failure, ok := errors.AsType[*unstable.ParserError](r.parser.Error())
	if !ok {
		return ""
	}
	at := len(text)
	if len(failure.Highlight) > 0 {
		at = int(r.parser.Range(failure.Highlight).Offset)
	}
	unread, rest, _ := strings.Cut(text[at:], "\n")
	err := errSyntax
	if char, _ := utf8.DecodeRuneInString(unread); unread != "" && char != '\t' && !unicode.IsPrint(char) && unread != "\r" {
		err = fmt.Errorf("not valid TOML: the invisible character %U stands here; use plain spaces and line ends", char)
	}
	r.mistakes = append(r.mistakes, mistake{r.line(at), err})
	r.newlines++
	return rest
}

// line takes offsets that never go back, and so reads the text once.
func (r *tomlReader) line(offset int) int {
	offset = max(offset, r.counted)
	r.newlines += strings.Count(string(r.parser.Data()[r.counted:offset]), "\n")
	r.counted = offset
	return r.newlines + 1
}

// maxDepth is past the deepest setting, profiles.NAME.rules.KIND.THRESHOLD.
const maxDepth = 6

func (r *tomlReader) key(under []string, node *unstable.Node) entry {
	e := entry{path: slices.Clone(under)}
	for parts := node.Key(); parts.Next(); {
		e.line = r.line(int(parts.Node().Raw.Offset))
		if len(e.path) < maxDepth {
			e.path = append(e.path, plainName(string(parts.Node().Data)))
		}
	}
	return e
}

func (r *tomlReader) keyValue(under []string, node *unstable.Node) {
	e := r.key(under, node)
	value := node.Value()
	switch value.Kind {
	case unstable.InlineTable:
		for children := value.Children(); children.Next(); {
			r.keyValue(e.path, children.Node())
		}
		return
	case unstable.Array:
		for children := value.Children(); children.Next(); {
			if kind := children.Node().Kind; kind == unstable.Array || kind == unstable.InlineTable {
				r.mistakes = append(r.mistakes, mistake{e.line, errNested})
				return
			}
			e.values = append(e.values, string(children.Node().Data))
		}
	default:
		e.values = []string{string(value.Data)}
	}
	r.entries = append(r.entries, e)
}

// plainName forgives letter case, and underscores for hyphens.
func plainName(name string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), "_", "-")
}
