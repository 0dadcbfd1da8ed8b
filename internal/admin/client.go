package admin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"strings"
	"syscall"
)

const (
	// answerTimeout outlasts the patience that a host has with stuck clients ahead of this one.
	answerTimeout = 2 * patience
	maxAnswer     = 64 << 20
)

// Client asks one host.
type Client struct {
	Host Host // as it was at Dial
	path string
	http http.Transport
}

// Dial sees that a host answers at path. There is nothing to close.
func Dial(ctx context.Context, path string) (*Client, error) {
	c := &Client{path: path}
	c.http.DisableKeepAlives = true
	c.http.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
		path, err := address(path)
		if err != nil {
			return nil, err
		}
		return new(net.Dialer).DialContext(ctx, "unix", path)
	}
	return c, c.Ask(ctx, AskHost, nil, &c.Host)
}

// Ask is Do for a request that a healthy host answers at once.
func (c *Client) Ask(ctx context.Context, request Request, argument, answer any) error {
	ctx, cancel := context.WithTimeoutCause(ctx, answerTimeout, fmt.Errorf("it gave no answer in %v; it may be stopped, or still opening", answerTimeout))
	defer cancel()
	return c.Do(ctx, request, argument, answer)
}

// Do sends a request, waits for as long as ctx allows, and fills in the answer.
func (c *Client) Do(ctx context.Context, request Request, argument, answer any) error {
	body, err := json.Marshal(argument)
	if err != nil {
		return err
	} else if len(body) > maxArgument {
		return fmt.Errorf("the request has %d bytes, and a host takes %d", len(body), maxArgument)
	}
	status, text, err := c.post(ctx, request, body)
	switch {
	case err != nil:
	case status == http.StatusNotFound:
		err = fmt.Errorf("it does not know %s; use the opsctl of the host's own release", request.path())
	case status != http.StatusOK:
		return errors.New(strings.TrimSpace(string(text)))
	default:
		err = json.Unmarshal(text, answer)
	}
	if err != nil {
		return fmt.Errorf("the host at %s: %w", c.path, withHint(err))
	}
	return nil
}

func (c *Client) post(ctx context.Context, request Request, body []byte) (status int, text []byte, err error) {
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://host"+request.path(), bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	response, err := c.http.RoundTrip(r)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	text, err = io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	return response.StatusCode, text, err
}

// withHint puts the usual failures in an operator's terms.
func withHint(err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return errors.New("there is no such socket; a host makes it while it runs with OPKIT_ADMIN set to that path")
	case errors.Is(err, fs.ErrPermission):
		return errors.New("permission denied; only the host's own user can reach it")
	case errors.Is(err, syscall.ECONNREFUSED), errors.Is(err, syscall.ENOTSOCK):
		return errors.New("nothing answers there; its host has died, or it is not a socket")
	case errors.Is(err, io.EOF), errors.Is(err, syscall.ECONNRESET):
		return errors.New("it hung up before it had answered")
	}
	return err
}
