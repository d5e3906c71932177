package cli

import (
	"cmp"
	"errors"
	"net"
	"net/netip"
	"net/url"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

const (
	defaultHost = "127.0.0.1"
	defaultPort = 6379
)

// An address is one ADDR as it was typed.
type address struct {
	seeds          []string // host:port, or the absolute path of a socket
	user, password string
	tls            bool
}

var (
	schemePrefix = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+.-]*)://`)
	hostName     = regexp.MustCompile(`^\w[\w.-]{0,253}$`)
	// A password given as an option, in a URL's query or in a connection string.
	passwordOption = regexp.MustCompile(`(?i)[?&,;]\s*\w*(pass|auth)\w*=`)

	errPort    = errors.New("a port is a number from 1 to 65535")
	errHost    = errors.New("expected host, host:port, [IPv6]:port, a socket path or a redis:// or valkey:// URL")
	errOptions = errors.New("options after the host are not read; give the password by --password-file or VALKEYCLI_AUTH, and TLS by --tls")
)

// parseAddress reads a host, a list of them, a socket path or a URL. Any part of a mistyped URL may be a piece of its
// password, so no error quotes the text. net/url will not do: it ends the password at the first "#", "/" or "?", and
// takes what stands before for the host.
func parseAddress(text string, port int) (address, error) {
	var a address
	text = strings.TrimSpace(text)
	if scheme := schemePrefix.FindStringSubmatch(text); scheme != nil {
		text = text[len(scheme[0]):]
		switch strings.ToLower(scheme[1]) {
		case "redis", "valkey", "tcp":
		case "rediss", "valkeys", "tls":
			a.tls = true
		case "unix":
			return socketAddress(text)
		default:
			return address{}, errors.New("a URL starts with redis://, rediss://, valkey://, valkeys:// or unix://")
		}
	} else if strings.HasPrefix(text, "/") || strings.HasPrefix(text, ".") || strings.HasSuffix(text, ".sock") && !strings.Contains(text, ":") {
		return socketAddress(text)
	}
	if passwordOption.MatchString(text) {
		return address{}, errOptions
	}
	if at := strings.LastIndexByte(text, '@'); at >= 0 {
		user, password, both := strings.Cut(text[:at], ":")
		if !both { // as valkey-cli reads it
			user, password = "", user
		}
		if strings.HasPrefix(password, "/") && strings.Contains(password, ":") { // "redis:/user:password@host"
			return address{}, errHost
		}
		a.user, a.password, text = unescape(user), unescape(password), text[at+1:]
	}
	if strings.ContainsAny(text, "?#=") {
		return address{}, errOptions
	}
	hosts, database, _ := strings.Cut(text, "/")
	if !isDigits(database) {
		return address{}, errHost
	}
	for host := range strings.SplitSeq(hosts, ",") {
		seed, err := parseHostPort(strings.TrimSpace(host), port)
		if err != nil {
			return address{}, err
		}
		a.seeds = append(a.seeds, seed)
	}
	return a, nil
}

func socketAddress(path string) (address, error) {
	switch {
	case path == "":
		return address{}, errHost
	case strings.Contains(path, "?"), strings.Contains(path, ":") && strings.Contains(path, "@"):
		return address{}, errors.New("a socket is given by its path alone; give the password by --password-file or VALKEYCLI_AUTH")
	}
	path, err := filepath.Abs(path)
	return address{seeds: []string{path}}, err
}

// unescape undoes percent-encoding. Text that is not valid as such was pasted as it is.
func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

func parseHostPort(text string, port int) (string, error) {
	host := text
	if text == "" {
		return "", errHost
	}
	if isDigits(text) {
		text = ":" + text
	}
	if h, p, err := net.SplitHostPort(text); err == nil {
		host = cmp.Or(h, defaultHost)
		if port, err = parsePort(p); err != nil {
			return "", err
		}
	} else if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		host = text[1 : len(text)-1]
	}
	ip, err := netip.ParseAddr(host)
	switch {
	case err == nil && (ip.Zone() == "" || hostName.MatchString(ip.Zone())):
	case !hostName.MatchString(host):
		return "", errHost
	case isDigits(strings.ReplaceAll(host, ".", "")):
		return "", errors.New("an IPv4 address is four numbers from 0 to 255, and a colon stands before the port")
	}
	return net.JoinHostPort(host, strconv.Itoa(port)), nil
}

func parsePort(text string) (int, error) {
	port, err := strconv.ParseUint(strings.TrimSpace(text), 10, 16)
	if err != nil || port == 0 {
		return 0, errPort
	}
	return int(port), nil
}

func isDigits(text string) bool { return strings.Trim(text, "0123456789") == "" }
