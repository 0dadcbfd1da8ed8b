package p2p

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"testing"
	"testing/synctest"
)

// lateNames gives every name one address, after failing so many times.
type lateNames struct {
	address           string
	failures, lookups int
}

func (n *lateNames) LookupNetIP(_ context.Context, _, host string) ([]netip.Addr, error) {
	if n.lookups++; n.lookups <= n.failures {
		return nil, &net.DNSError{Err: "no such host", Name: host, IsNotFound: true}
	}
	return []netip.Addr{netip.MustParseAddr(n.address)}, nil
}

// No socket is opened here.
func TestListenAddress(t *testing.T) {
	for _, c := range []struct{ own, peer, bind, resolved, want string }{
		{"a:7", "b:7", "", "127.0.1.1", ":7"},
		{"a:7", "b:7", "", "::ffff:127.0.1.1", ":7"},
		{"a:7", "A:8", "", "127.0.1.1", "127.0.1.1:7"},
		{"a:7", "localhost:8", "", "127.0.1.1", "127.0.1.1:7"},
		{"a:7", "b:7", "", "192.0.2.1", "192.0.2.1:7"},
		{"localhost:7", "b:7", "", "", "127.0.0.1:7"},
		{"127.0.1.1:7", "b:7", "", "", "127.0.1.1:7"},
		{"a:7", "b:7", "0.0.0.0", "", "0.0.0.0:7"},
		{"a:7", "b:7", "::1", "", "[::1]:7"},
		{"a:7", "b:7", "[::1]", "", "[::1]:7"},
		{"a:7", "b:7", ":9", "", ":9"},
		{"a:7", "b:7", "a", "127.0.1.1", "127.0.1.1:7"},
	} {
		config := Config{Endpoints: []string{c.own, c.peer}, Bind: c.bind, Insecure: true}
		check(t, config.check())
		if got, err := config.listenAddress(t.Context(), &lateNames{address: c.resolved}); got != c.want {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}

func TestOwnNameIsAwaited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := Config{Endpoints: []string{"job-0:7"}}
		names := &lateNames{address: "127.0.0.1", failures: 20}
		if got, err := config.listenAddress(t.Context(), names); got != "127.0.0.1:7" || names.lookups != 21 {
			t.Errorf("got %q, %v after %d lookups", got, err, names.lookups)
		}
		_, err := config.listenAddress(t.Context(), &lateNames{failures: 1 << 30})
		if checkError(t, err, "job-0", "no such host", "OPKIT_BIND"); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
	})
}

func TestBindIsChecked(t *testing.T) {
	for bind, want := range map[string]string{
		"0.0.0.0": "not on loopback", ":9": "not on loopback", "a": "not on loopback",
		"127.0.0.1:0": "want a host", "a:b:c": "want a host", "a\n": "want a host",
	} {
		checkError(t, (&Config{Endpoints: []string{"localhost:7"}, Bind: bind}).check(), want)
	}
}

func TestRankIsReachedWhereItBinds(t *testing.T) {
	c := configs(t, 2)
	c[1].Listener.Close()
	// Only the peer knows where this rank really is, as behind a forwarded port.
	c[1].Listener, c[1].Bind, c[1].Endpoints = nil, c[1].Endpoints[1], []string{c[0].Endpoints[0], "localhost:1"}
	first, second := join(t, c[0]), join(t, c[1])
	check(t, Send(t.Context(), first, floats(first, 3), 1))
	check(t, recvError(t.Context(), second, 0, Shape(3)))
}
