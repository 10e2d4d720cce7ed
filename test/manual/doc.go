// Package manual holds the tests of the README and docs/.
package manual
