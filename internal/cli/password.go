package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxTextBytes = 1 << 20

// readText reads a small file that a person wrote. Its errors leave the path to the caller, in case a secret stands
// where the path should.
func readText(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", withoutPath(err)
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), maxTextBytes+1))
	if len(text) > maxTextBytes {
		return "", errors.New("the file is larger than 1 MiB")
	}
	return string(text), withoutPath(err)
}

func withoutPath(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return e.Err
	}
	return err
}

// readPassword returns the one line of a file, without the white space around it.
func readPassword(path string) (string, error) {
	text, err := readText(path)
	password := strings.TrimSpace(text)
	switch {
	case err != nil:
	case password == "":
		err = errors.New("the file is empty")
	case strings.ContainsAny(password, "\r\n"):
		err = errors.New("the file has several lines; it should hold the password alone")
	case strings.ContainsRune(password, 0):
		err = errors.New("the file is not text; save it as UTF-8")
	}
	if err != nil {
		return "", fmt.Errorf("read --password-file: %w", err)
	}
	return password, nil
}

// askPassword reads a line of standard input, unseen if that is a terminal.
func (a *app) askPassword(ctx context.Context) (string, error) {
	// A read that fails gives no password, which is reported below.
	read := func() string {
		line, _ := bufio.NewReader(io.LimitReader(a.Stdin, maxTextBytes)).ReadString('\n')
		return strings.TrimRight(line, "\r\n")
	}
	if fd, ok := terminal(a.Stdin); ok {
		state, err := term.GetState(fd)
		if err != nil {
			return "", err
		}
		defer term.Restore(fd, state) //nolint:errcheck // brings the echo back after Ctrl-C; nothing else can
		fmt.Fprint(a.Stderr, "Password: ")
		defer fmt.Fprintln(a.Stderr)
		read = func() string {
			password, _ := term.ReadPassword(fd)
			return string(password)
		}
	}
	answer := make(chan string, 1)
	go func() { answer <- read() }()
	select {
	case password := <-answer:
		if password != "" {
			return password, nil
		}
	case <-ctx.Done():
	}
	return "", errors.New("--askpass: no password was given")
}
