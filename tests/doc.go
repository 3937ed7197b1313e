// Package tests checks the whole system from outside, with its real parts.
package tests
