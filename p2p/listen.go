package p2p

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"
)

// A resolver looks up names, as *net.Resolver does.
type resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
}

func (c *Config) listen(ctx context.Context, names resolver) (listener net.Listener, err error) {
	if err := c.check(); err != nil {
		if c.Listener != nil {
			c.Listener.Close()
		}
		return nil, err
	}
	if c.Listener != nil {
		return c.Listener, nil
	}
	address, err := c.listenAddress(ctx, names)
	if err == nil {
		listener, err = new(net.ListenConfig).Listen(ctx, "tcp", address)
	}
	if err != nil {
		return nil, fmt.Errorf("rank %d: %w", c.Rank, err)
	}
	return listener, nil
}

// ownAddress returns Bind, completed with the endpoint's port, or else the endpoint.
func (c *Config) ownAddress() string {
	if c.Bind == "" {
		return c.Endpoints[c.Rank]
	}
	if _, _, err := net.SplitHostPort(c.Bind); err == nil {
		return c.Bind
	}
	_, port, _ := net.SplitHostPort(c.Endpoints[c.Rank])
	return net.JoinHostPort(strings.Trim(c.Bind, "[]"), port)
}

// listenAddress returns ownAddress with no name in it.
func (c *Config) listenAddress(ctx context.Context, names resolver) (string, error) {
	address := socketAddress(c.ownAddress())
	host, port, _ := net.SplitHostPort(address)
	if _, err := netip.ParseAddr(host); err == nil || host == "" {
		return address, nil
	}
	ctx, cancel := c.limit(ctx)
	defer cancel()
	found, err := awaitName(ctx, names, host)
	if err != nil {
		return "", err
	}
	// Debian's /etc/hosts gives a machine's own name as 127.0.1.1. Other machines know it by another address.
	if c.Bind == "" && slices.ContainsFunc(found, netip.Addr.IsLoopback) && c.hasPeerBeyond(host) {
		return net.JoinHostPort("", port), nil
	}
	// As net.Listen does, prefer IPv4.
	best := max(slices.IndexFunc(found, func(a netip.Addr) bool { return a.Unmap().Is4() }), 0)
	return net.JoinHostPort(found[best].Unmap().String(), port), nil
}

// hasPeerBeyond reports whether some rank is neither on the given host nor on loopback.
func (c *Config) hasPeerBeyond(host string) bool {
	return slices.ContainsFunc(c.Endpoints, func(endpoint string) bool {
		other, _, _ := net.SplitHostPort(endpoint)
		return !strings.EqualFold(other, host) && !isLoopback(endpoint)
	})
}

// awaitName looks host up until it is known. A pod's name may appear only after the pod has started.
func awaitName(ctx context.Context, names resolver, host string) ([]netip.Addr, error) {
	var obstacle error
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		found, err := names.LookupNetIP(ctx, "ip", host)
		if err == nil {
			return found, nil
		}
		if obstacle == nil || ctx.Err() == nil {
			obstacle = err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, fmt.Errorf("%w while waiting for its own name: %w; to listen without it, set OPKIT_BIND or Config.Bind", ctx.Err(), obstacle)
		}
	}
}

// limit applies Timeout to a context that has no deadline.
func (c *Config) limit(ctx context.Context) (context.Context, context.CancelFunc) {
	if _, limited := ctx.Deadline(); limited {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, cmp.Or(c.Timeout, DefaultTimeout))
}
