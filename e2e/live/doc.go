// Package live tests `sluice import` from a running Redis: following, faults and the cutover.
package live
