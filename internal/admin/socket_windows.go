package admin

import (
	"errors"
	"net"
)

func listenPrivately(string) (net.Listener, error) {
	return nil, errors.New("there is none on Windows, where a file's mode cannot keep other users out")
}
