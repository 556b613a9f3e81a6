package encode

import (
	"strconv"

	"github.com/sinkhost/sinkhost/abi/batch"
)

const secondsPerDay = 86400

// floorDiv divides by a positive d, rounding down, so that the remainder is never negative.
func floorDiv(n, d int64) (quotient, remainder int64) {
	quotient, remainder = n/d, n%d
	if remainder < 0 {
		return quotient - 1, remainder + d
	}
	return quotient, remainder
}

// civil converts days since 1970-01-01 to the proleptic Gregorian calendar. It counts in cycles of
// 400 years that begin on 1 March, which puts every leap day at the end of its year.
func civil(days int64) (year int64, month, day uint32) {
	const daysPerCycle, cycleStartTo1970 = 146097, 719468
	cycle, rest := floorDiv(days+cycleStartTo1970, daysPerCycle)
	d := uint32(rest)
	y := (d - d/1460 + d/36524 - d/146096) / 365
	d -= 365*y + y/4 - y/100
	m := (5*d + 2) / 153
	year, month, day = 400*cycle+int64(y), m+3, d-(153*m+2)/5+1
	if month > 12 {
		return year + 1, month - 12, day
	}
	return year, month, day
}

func tens(v uint32) byte { return byte('0' + v/10) }
func ones(v uint32) byte { return byte('0' + v%10) }

func appendInfinity(dst []byte, sign int) []byte {
	if sign < 0 {
		dst = append(dst, '-')
	}
	return append(dst, "infinity"...)
}

func appendDate(dst []byte, days int64) []byte {
	year, month, day := civil(days)
	switch {
	case year < 0:
		dst, year = append(dst, '-'), -year
	case year > 9999:
		dst = append(dst, '+')
	}
	if year > 9999 {
		dst, year = strconv.AppendInt(dst, year/10000, 10), year%10000
	}
	century, y := uint32(year)/100, uint32(year)%100
	return append(dst, tens(century), ones(century), tens(y), ones(y),
		'-', tens(month), ones(month), '-', tens(day), ones(day))
}

func appendClock(dst []byte, seconds, nanos uint32) []byte {
	h, m, s := seconds/3600, seconds/60%60, seconds%60
	a, b, c := nanos/1e7, nanos/1e5%100, nanos/1e3%100
	dst = append(dst, tens(h), ones(h), ':', tens(m), ones(m), ':', tens(s), ones(s),
		'.', tens(a), ones(a), tens(b), ones(b), tens(c), ones(c))
	if rest := nanos % 1000; rest != 0 {
		dst = appendThreeDigits(dst, rest)
	}
	return dst
}

func appendThreeDigits(dst []byte, v uint32) []byte {
	return append(dst, tens(v/10), ones(v/10), ones(v))
}

func appendDateTime(dst []byte, seconds int64, nanos uint32, separator byte) []byte {
	days, clock := floorDiv(seconds, secondsPerDay)
	return appendClock(append(appendDate(dst, days), separator), uint32(clock), nanos)
}

// appendMillis appends seconds*1000 + millis, also where that is beyond an int64.
func appendMillis(dst []byte, seconds int64, millis uint32) []byte {
	if -1e15 < seconds && seconds < 1e15 {
		return strconv.AppendInt(dst, seconds*1000+int64(millis), 10)
	}
	if seconds < 0 && millis > 0 {
		seconds, millis = seconds+1, 1000-millis
	}
	return appendThreeDigits(strconv.AppendInt(dst, seconds, 10), millis)
}

func appendZoned(dst []byte, micros int64, s zonedStyle) []byte {
	seconds, fraction := floorDiv(micros, 1e6)
	switch s {
	case zonedWithoutSuffix:
		return appendDateTime(dst, seconds, uint32(fraction)*1000, ' ')
	case zonedMilli:
		return appendMillis(dst, seconds, uint32(fraction)/1000)
	case zonedMicro:
		return strconv.AppendInt(dst, micros, 10)
	default:
		return append(appendDateTime(dst, seconds, uint32(fraction)*1000, 'T'), 'Z')
	}
}

func appendInterval(dst []byte, v batch.Duration) []byte {
	dst = strconv.AppendInt(append(dst, 'P'), int64(v.Months/12), 10)
	dst = strconv.AppendInt(append(dst, 'Y'), int64(v.Months%12), 10)
	dst = strconv.AppendInt(append(dst, 'M'), int64(v.Days), 10)
	dst = strconv.AppendInt(append(dst, 'D', 'T'), v.Micros/3600e6, 10)
	dst = strconv.AppendInt(append(dst, 'H'), v.Micros/60e6%60, 10)
	dst = append(dst, 'M')
	micros := v.Micros % 60e6
	if micros < 0 {
		dst, micros = append(dst, '-'), -micros
	}
	dst = strconv.AppendInt(dst, micros/1e6, 10)
	if fraction := uint32(micros % 1e6); fraction != 0 {
		dst = appendThreeDigits(appendThreeDigits(append(dst, '.'), fraction/1000), fraction%1000)
		for dst[len(dst)-1] == '0' {
			dst = dst[:len(dst)-1]
		}
	}
	return append(dst, 'S')
}
