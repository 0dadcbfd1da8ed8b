// Package apicheck holds the tests that span all the public packages: that
// their API and the released ops stay compatible, and that nil and zero values make nothing panic.
package apicheck

//go:generate go test -run TestAPIStaysCompatible -update
