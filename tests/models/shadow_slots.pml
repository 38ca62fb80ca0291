// A page of shadow slots is given back (src/gc/roots.hpp) while two threads each store a root in it. Afterwards the
// collector must be able to find both.
//
// mutants: NO_DOUBT NO_FENCE NO_SECOND_LOOK NO_READ_BACK

#define UNUSED 0
#define IN_USE 1
#define EVICTING 2

byte card = IN_USE;
bool shadow[2];
bool buffered[2];  // The store has not left its processor.
bool locked;
byte finished;

#define all_zeros (!shadow[0] && !shadow[1])

inline lock() { atomic { !locked -> locked = true } }

inline drain(t) { d_step { shadow[t] = shadow[t] || buffered[t]; buffered[t] = false } }

proctype processor(byte t) { buffered[t] || finished == 3 -> drain(t) }

proctype thread(byte t) {
  bool settled;
  buffered[t] = true;
  settled = card == IN_USE;
#ifndef NO_READ_BACK
  settled = settled && (buffered[t] || shadow[t]);
#endif
  if
  :: !settled -> drain(t); lock(); shadow[t] = true; card = IN_USE; locked = false
  :: else
  fi;
  finished++
}

proctype trimmer() {
  if
  :: all_zeros ->
#ifndef NO_DOUBT
     lock(); card = EVICTING; locked = false;
#endif
#ifndef NO_FENCE
     drain(0); drain(1);
#endif
     lock();
     if
#if defined(NO_DOUBT)
     :: all_zeros ->
#elif defined(NO_SECOND_LOOK)
     :: card == EVICTING ->
#else
     :: card == EVICTING && all_zeros ->
#endif
        d_step { shadow[0] = false; shadow[1] = false }; card = UNUSED
     :: else -> card = IN_USE
     fi;
     locked = false
  :: else
  fi;
  finished++
}

init {
  atomic { run thread(0); run thread(1); run processor(0); run processor(1); run trimmer() };
  finished == 3;
  drain(0); drain(1);
  assert(card != UNUSED && shadow[0] && shadow[1])
}
