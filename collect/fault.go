package collect

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"syscall"

	"github.com/valkey-io/valkey-go"

	"github.com/shardtop/shardtop/model"
)

// A failure is why a node gave no INFO. Its words hold no secret and no address.
type failure struct {
	fault  model.Fault
	reason string
	advice string // for when it keeps the monitor from starting
}

// errorCode returns the code under which a server counts an error reply.
func errorCode(err error) string {
	code, _, _ := strings.Cut(err.Error(), " ")
	if len(code) < 3 || code != strings.ToUpper(code) {
		return "ERR" // which the library strips
	}
	return code
}

// passing reports whether an error reply says only that the command cannot run just now, or not on this node.
func passing(err error) bool {
	switch errorCode(err) {
	case "BUSY", "LOADING", "MASTERDOWN", "OOM", "CLUSTERDOWN", "TRYAGAIN", "MOVED", "ASK", "REDIRECT", "NOAUTH":
		return true
	}
	return false
}

// serverWords shortens an error reply for display. What a server quotes back of a command is cut off.
func (d *dialer) serverWords(err error) string {
	text, _, _ := strings.Cut(err.Error(), ", with args")
	if d.Password != "" && !strings.HasPrefix(text, "NOPERM") {
		text = strings.ReplaceAll(text, d.Password, "***")
	}
	return text[:min(len(text), 160)]
}

func (d *dialer) diagnose(err error) failure {
	const checkAddress = "check the host and port"
	var (
		dns         *net.DNSError
		certificate *tls.CertificateVerificationError
		notTLS      tls.RecordHeaderError
		op          *net.OpError
	)
	_, fromServer := valkey.IsValkeyErr(err)
	switch code := errorCode(err); {
	case strings.HasPrefix(err.Error(), "max number of clients"):
		return failure{fault: model.Full, reason: "at maxclients"}
	case code == "BUSY":
		return failure{fault: model.Busy, reason: "answers BUSY"}
	case code == "LOADING":
		return failure{fault: model.Loading, reason: "answers LOADING"}
	case code == "NOAUTH":
		return failure{fault: model.Denied, reason: "wants a password", advice: "give it with --askpass, -a or VALKEYCLI_AUTH"}
	case code == "WRONGPASS":
		return failure{fault: model.Denied, reason: "refuses the user or password", advice: "check the password and --user"}
	case code == "NOPERM":
		return failure{fault: model.Denied, reason: "does not allow this user INFO", advice: "grant +info, or use another --user"}
	case code == "DENIED":
		return failure{fault: model.Denied, reason: "is in protected mode", advice: "run shardtop on the server's own host"}
	case fromServer:
		return failure{fault: model.Garbled, reason: "answers " + d.serverWords(err), advice: "shardtop needs a server that allows INFO"}
	case errors.Is(err, errGarbled):
		return failure{fault: model.Garbled, reason: "sends an " + err.Error(), advice: checkAddress + ", and whether it needs --tls"}
	case errors.As(err, &certificate):
		return failure{fault: model.Denied, reason: "has a certificate that fails verification", advice: certificate.Err.Error() + "; check --cacert and --sni"}
	case errors.As(err, &notTLS):
		return failure{fault: model.Garbled, reason: "does not speak TLS", advice: "leave out --tls, or check the port"}
	case errors.As(err, &dns):
		return failure{fault: model.NoContact, reason: "has a host name that does not resolve", advice: "check its spelling"}
	case errors.Is(err, syscall.ECONNREFUSED):
		return failure{fault: model.NoContact, reason: "refuses connections", advice: checkAddress + ", or try another node's address"}
	case errors.As(err, &op) && op.Op == "dial" && op.Timeout():
		return failure{fault: model.NoContact, reason: "cannot be reached: connecting timed out", advice: checkAddress + " and the firewall, or raise -t"}
	case os.IsTimeout(err):
		return failure{fault: model.Silent, reason: noAnswer}
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE):
		return failure{fault: model.NoContact, reason: "closed the connection", advice: checkAddress + ", and whether it needs --tls"}
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return failure{fault: model.NoContact, reason: "cannot be reached: " + d.serverWords(err), advice: checkAddress}
}

const noAnswer = "does not answer"

// startError says why none of the given addresses can be watched, or is nil if one can. A server that is stalled,
// busy or full is the incident, and no mistake.
func startError(seeds []*peer, patient bool) error {
	var worst *peer
	for _, p := range seeds {
		switch p.failure.fault {
		case model.Denied, model.Garbled:
			worst = p
		case model.NoContact:
			if worst == nil && !patient {
				worst = p
			}
		default:
			return nil
		}
	}
	if worst == nil {
		return nil
	}
	return fmt.Errorf("%s %s: %s", model.Escape(worst.addr), model.Escape(worst.failure.reason), model.Escape(worst.failure.advice))
}
