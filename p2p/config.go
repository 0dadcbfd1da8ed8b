package p2p

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/opkit/opkit/internal/format/printable"
	"github.com/opkit/opkit/meta"
)

// The values that a Config's zero fields stand for.
const (
	DefaultTimeout = time.Minute
	DefaultBuffer  = 128 << 20
)

// Config says who a rank is, and where the others are.
type Config struct {
	Rank      int
	Endpoints []string // host:port, in rank order

	// Unless every endpoint is on loopback, one of TLS and Insecure is needed.
	TLS *TLS
	// Insecure lets whoever can reach the ports read tensors and pose as any rank.
	Insecure bool

	// Timeout limits each call whose context has no deadline, and likewise how
	// long Open waits for the rank's own name to resolve.
	Timeout time.Duration
	// Buffer is how many bytes of each peer's messages are held before they are
	// asked for. A send that does not fit waits for the receiver.
	Buffer int
	// Bind, if set, is the host or host:port to listen on instead of the rank's
	// endpoint, such as "0.0.0.0". Without a port, it takes the endpoint's.
	Bind string
	// Listener, if set, is used instead of listening on Bind or the endpoint.
	// The Runtime closes it.
	Listener net.Listener
	// OneCall is for a process that makes one call and exits, after which another may
	// take its rank. It turns buffering off, so a message is accepted only when asked for.
	OneCall bool
}

// FromEnvironment reads the rank from OPKIT_RANK or a launcher's variable, the
// addresses from OPKIT_ENDPOINTS or PADDLE_TRAINER_ENDPOINTS and OPKIT_BIND, and the
// security from OPKIT_TLS_CERT, OPKIT_TLS_KEY and OPKIT_TLS_CA, or OPKIT_INSECURE.
func FromEnvironment() (config Config, err error) {
	// A launcher comes before those that it may be running under.
	name, text, err := firstSet("OPKIT_RANK", "PADDLE_TRAINER_ID", "RANK",
		"OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID", "JOB_COMPLETION_INDEX")
	if err != nil {
		return Config{}, err
	}
	if config.Rank, err = strconv.Atoi(text); err != nil || config.Rank < 0 {
		return Config{}, meta.Invalidf(name, "got %q; want a rank of 0 or more", text)
	}
	if _, text, err = firstSet("OPKIT_ENDPOINTS", "PADDLE_TRAINER_ENDPOINTS"); err != nil {
		return Config{}, err
	}
	for endpoint := range strings.SplitSeq(text, ",") {
		config.Endpoints = append(config.Endpoints, strings.TrimSpace(endpoint))
	}
	if err := checkJobSize(name, len(config.Endpoints)); err != nil {
		return Config{}, err
	}
	config.Bind = strings.TrimSpace(os.Getenv("OPKIT_BIND"))
	text = cmp.Or(os.Getenv("OPKIT_INSECURE"), "false")
	if config.Insecure, err = strconv.ParseBool(text); err != nil {
		return Config{}, meta.Invalidf("OPKIT_INSECURE", "got %q; want true or false", text)
	}
	if config.TLS, err = tlsFromEnvironment(config.Rank); err != nil {
		return Config{}, err
	}
	return config, nil
}

// sizeVariables names the job's size, by the variable that gave the rank. PMIx has none.
var sizeVariables = map[string]string{"RANK": "WORLD_SIZE", "PMI_RANK": "PMI_SIZE"}

// checkJobSize finds at once what would otherwise show as a peer that never comes.
func checkJobSize(rankVariable string, endpoints int) error {
	name := sizeVariables[rankVariable]
	text := strings.TrimSpace(os.Getenv(name))
	if size, _ := strconv.Atoi(text); text != "" && size != endpoints {
		return meta.Invalidf(name, "got %q, but there are %d endpoint(s); want one for each rank", text, endpoints)
	}
	return nil
}

func firstSet(names ...string) (name, value string, err error) {
	for _, name := range names {
		if value := strings.TrimSpace(os.Getenv(name)); value != "" {
			return name, value, nil
		}
	}
	return "", "", meta.Invalidf("", "%s is not set, nor is a launcher's %s", names[0], strings.Join(names[1:], " or "))
}

func tlsFromEnvironment(rank int) (*TLS, error) {
	names := []string{"OPKIT_TLS_CERT", "OPKIT_TLS_KEY", "OPKIT_TLS_CA"}
	files := make([]string, len(names))
	for i, name := range names {
		// Launchers give every rank the same environment.
		files[i] = strings.ReplaceAll(os.Getenv(name), "{rank}", strconv.Itoa(rank))
	}
	if cmp.Or(files...) == "" {
		return nil, nil
	}
	if i := slices.Index(files, ""); i >= 0 {
		return nil, meta.Invalidf("", "%s is not set; mutual TLS needs all of %s", names[i], strings.Join(names, ", "))
	}
	return LoadTLS(files[0], files[1], files[2])
}

// check touches no socket and looks up no name.
func (c *Config) check() error {
	switch {
	case c.Rank < 0 || c.Rank >= len(c.Endpoints):
		return meta.Invalidf("", "this is rank %d, but there are %d endpoint(s); want one for each rank, from 0", c.Rank, len(c.Endpoints))
	case c.Timeout < 0 || c.Buffer < 0:
		return meta.Invalidf("", "Timeout is %v and Buffer is %d; want neither to be negative", c.Timeout, c.Buffer)
	case c.TLS != nil && c.Insecure:
		return meta.Invalidf("", "both TLS and the insecure option are set; want only one")
	}
	owners := map[string]int{}
	for rank, endpoint := range c.Endpoints {
		if host, ok := hostOf(endpoint); !ok || host == "" {
			return meta.Invalidf("", "the endpoint of rank %d is %q; want host:port, with a port from 1 to 65535", rank, endpoint)
		}
		if other, taken := owners[socketAddress(endpoint)]; taken {
			return meta.Invalidf("", "ranks %d and %d have the same endpoint, %s", other, rank, endpoint)
		}
		owners[socketAddress(endpoint)] = rank
		if err := c.checkProtected(fmt.Sprintf("the endpoint of rank %d", rank), endpoint); err != nil {
			return err
		}
	}
	if c.Bind != "" {
		if _, ok := hostOf(c.ownAddress()); !ok {
			return meta.Invalidf("", "the address to bind is %q; want a host, or host:port with a port from 1 to 65535", c.Bind)
		}
		if err := c.checkProtected("the address to bind", c.ownAddress()); err != nil {
			return err
		}
	}
	if c.Listener != nil {
		if err := c.checkProtected("the Listener", c.Listener.Addr().String()); err != nil {
			return err
		}
	}
	if c.TLS != nil {
		return c.TLS.check(c.Rank)
	}
	return nil
}

// hostOf returns the host of host:port, and whether both are well formed.
func hostOf(address string) (host string, ok bool) {
	host, port, err := net.SplitHostPort(address)
	number, badPort := strconv.ParseUint(port, 10, 16)
	_, notIP := netip.ParseAddr(host)
	wellFormed := printable.Text(host) == host && (notIP == nil || !strings.ContainsAny(host, ": \t\n"))
	return host, err == nil && badPort == nil && number != 0 && wellFormed
}

func isLoopback(endpoint string) bool {
	address, err := netip.ParseAddrPort(socketAddress(endpoint))
	return err == nil && address.Addr().IsLoopback()
}

func (c *Config) checkProtected(what, endpoint string) error {
	if c.TLS != nil || c.Insecure || isLoopback(endpoint) {
		return nil
	}
	return meta.Invalidf("", "%s, %s, is not on loopback; set up mutual TLS (OPKIT_TLS_CERT, OPKIT_TLS_KEY and OPKIT_TLS_CA, or Config.TLS), "+
		"or go without (OPKIT_INSECURE=true, or Config.Insecure)", what, endpoint)
}

// socketAddress resolves localhost itself, so that no name server can say it is elsewhere.
func socketAddress(endpoint string) string {
	if host, port, _ := net.SplitHostPort(endpoint); strings.EqualFold(host, "localhost") {
		return net.JoinHostPort("127.0.0.1", port)
	}
	return endpoint
}
