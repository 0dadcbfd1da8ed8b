// Package loopback finds ports for ranks that tests and benchmarks start as processes.
package loopback

import "net"

// Endpoints returns count different addresses that were free a moment ago.
func Endpoints(count int) (endpoints []string, err error) {
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		endpoints = append(endpoints, listener.Addr().String())
	}
	return endpoints, nil
}
