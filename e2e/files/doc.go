// Package files tests `sluice import` from a file, and `sluice export`.
package files
