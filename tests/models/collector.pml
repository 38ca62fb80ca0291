// One cycle of the collector (src/gc/cycle.hpp) against two threads that may do anything with their pointers.
// Nothing that can be reached may be freed, and nothing that is freed may be written to.
//
// A thread's last store may stay in its processor's buffer, unseen by the collector, until the thread stores again
// or somebody fences it. Thread 0 owns two roots and every object's field. Thread 1 owns one root. They share an
// atomic pointer, and a weak pointer to object 2.
//
// Each of these takes one step out of the protocol:
// mutants: NO_SHADE TEST_BEFORE_STORE NO_FIRST_FENCE NO_FIRST_HANDSHAKE NO_ROUND NO_ROUND_FENCE BORN_WHITE
// mutants: MOVE_OUTSIDE_SECTION LOAD_OUTSIDE_SECTION WEAK_WITHOUT_VETO WEAK_IGNORES_CLEARING
// mutants: NO_BUFFER_FLUSH

// Slots 1 to 3 are the fields of objects 1 to 3. Object 3 has yet to be made.
#define ROOT_A 4
#define ROOT_B 5
#define ROOT_C 6
#define ATOM 7
#define IN_SECTION(t) (8 + t)

#define IDLE 0
#define STARTING 1
#define MARKING 2
#define CLEARING 3
#define SWEEPING 4
#define shades(p) (p == STARTING || p == MARKING)

#define OPEN 0
#define INVALIDATED 1
#define SEALED 2

#define bit_of(object) (1 << (object))
#define is_white(object) (object != 0 && !(black & bit_of(object)))

byte slot[10];     // As the program sees them.
byte visible[10];  // As the collector does.
byte buffered[2];  // The slot that each thread has stored to and not yet shown.

byte phase = IDLE;
byte own_phase[2];
bool behind[2];  // The view has changed since the thread's record was brought up to date.

byte black, freed, shared_greys;  // Sets of objects, as are the next three.
byte greys[2];
byte barrier_buffer[2];
byte existing = bit_of(1) | bit_of(2);
byte round_state = INVALIDATED;
byte weak_cell = 2;

inline drain(t) {
  visible[buffered[t]] = slot[buffered[t]];
  buffered[t] = 0
}

inline put(t, where, value) {
  d_step {
    drain(t);
    assert(!(where <= 3 && (freed & bit_of(where))) && !(where <= ATOM && (freed & bit_of(value))));
    slot[where] = value;
    buffered[t] = where
  }
}

inline invalidate_round() { round_state = (round_state == OPEN -> INVALIDATED : round_state) }

inline adopt_view(t) {
#ifndef NO_BUFFER_FLUSH
  if
  :: behind[t] ->
     greys[t] = greys[t] | (barrier_buffer[t] & ~black); black = black | barrier_buffer[t]; barrier_buffer[t] = 0
  :: else
  fi;
#endif
  if
  :: behind[t] && greys[t] != 0 -> assert(round_state != SEALED); invalidate_round(); shared_greys = shared_greys | greys[t]; greys[t] = 0
  :: else
  fi;
  own_phase[t] = phase;
  behind[t] = false
}

inline open_section(t) {
  put(t, IN_SECTION(t), 1);
  d_step {
    if
    :: behind[t] -> drain(t); adopt_view(t)
    :: else
    fi
  }
}

inline close_section(t) { put(t, IN_SECTION(t), 0) }

inline shade(t, object) {
  d_step {
    if
    :: shades(own_phase[t]) && is_white(object) -> black = black | bit_of(object); greys[t] = greys[t] | bit_of(object)
    :: else
    fi
  }
}

// The barrier shades at once only if it fills the thread's buffer.
inline barrier(t, object) {
  atomic {
    if
    :: shades(own_phase[t]) && is_white(object) -> barrier_buffer[t] = barrier_buffer[t] | bit_of(object)
    :: shade(t, object)
    fi
  }
}

inline put_in_section(t, where, value) {
  put(t, where, value);
  barrier(t, value)
}

inline store(t, where, value) {
#ifdef TEST_BEFORE_STORE
  shading = shades(phase);
  put(t, where, value);
#else
  put(t, where, value);
  shading = shades(phase);
#endif
#ifndef NO_SHADE
  if
  :: shading -> open_section(t); barrier(t, value); close_section(t)
  :: else
  fi
#endif
}

inline pick(where) {
  if
  :: where = ROOT_A
  :: where = ROOT_B
  :: slot[ROOT_A] != 0 -> where = slot[ROOT_A]
  :: slot[ROOT_B] != 0 -> where = slot[ROOT_B]
  fi
}

proctype owner(byte steps) {
  byte to, from, held;
  bool shading;
  do
  :: steps == 0 -> break
  :: atomic { steps != 0 -> steps--; pick(to); held = slot[to] };
     if
     :: atomic { pick(from); held = slot[from] };
        if
        :: held == 0 || from == to -> put(0, to, 0)
        :: held != 0 && from != to -> store(0, to, held)
        :: held != 0 && from != to ->  // A move.
#ifdef MOVE_OUTSIDE_SECTION
           store(0, to, held); put(0, from, 0)
#else
           open_section(0); put_in_section(0, to, held); put(0, from, 0); close_section(0)
#endif
        fi
     :: !(existing & bit_of(3)) ->
        open_section(0);
#ifndef BORN_WHITE
        black = black | (own_phase[0] != IDLE -> bit_of(3) : 0);
#endif
        existing = existing | bit_of(3); put(0, to, 3); close_section(0)
     :: open_section(0);  // A store to the atomic pointer.
        d_step { drain(0); slot[ATOM] = held; visible[ATOM] = held };
        barrier(0, held); close_section(0)
     fi;
     d_step { to = 0; from = 0; held = 0; shading = false }
  od
}

proctype sharer() {
  byte held;
  bool shading;
  if
  ::
#ifdef LOAD_OUTSIDE_SECTION
     held = slot[ATOM]; store(1, ROOT_C, held)
#else
     open_section(1); held = slot[ATOM]; put_in_section(1, ROOT_C, held); close_section(1)
#endif
  :: open_section(1);
     held = weak_cell;
     if
#ifndef WEAK_WITHOUT_VETO
     :: shades(own_phase[1]) && is_white(held) ->
        d_step { invalidate_round(); shading = round_state != SEALED };
        held = (!shading && is_white(held) -> 0 : held)
#endif
#ifndef WEAK_IGNORES_CLEARING
     :: own_phase[1] == CLEARING -> held = (is_white(held) -> 0 : held)
#endif
     :: else
     fi;
     put(1, ROOT_C, held); shade(1, held); close_section(1)
  fi
}

// All that follows is the collector's.

inline read(where, value) {
  if
  :: buffered[0] == where -> drain(0)
  :: buffered[1] == where -> drain(1)
  :: true
  fi;
  value = visible[where]
}

inline change_to(next) { atomic { phase = next; behind[0] = true; behind[1] = true } }

inline heavy_fence() { atomic { drain(0); drain(1) } }

inline await_thread(t) {
  do
  :: atomic { !behind[t] || !slot[IN_SECTION(t)] || !visible[IN_SECTION(t)] -> read(IN_SECTION(t), seen) };
     if
     :: !behind[t] || !seen -> atomic { adopt_view(t); seen = 0 }; break
     :: else
     fi
  od
}

inline handshake() { await_thread(0); await_thread(1) }

inline scan(where) {
  atomic { read(where, seen) };
  d_step {
    if
    :: is_white(seen) -> black = black | bit_of(seen); shared_greys = shared_greys | bit_of(seen)
    :: else
    fi;
    seen = 0
  }
}

inline scan_if_grey(object) {
  atomic { shared_greys & bit_of(object) -> shared_greys = shared_greys & ~bit_of(object) };
  scan(object)
}

init {
  byte seen;
  atomic {
    slot[ROOT_A] = 1; visible[ROOT_A] = 1;
    if
    :: slot[1] = 2; visible[1] = 2; run owner(2)
    :: slot[1] = 2; visible[1] = 2; run owner(1); run sharer()
    :: slot[ATOM] = 2; visible[ATOM] = 2; run owner(1); run sharer()
    :: slot[2] = 1; visible[2] = 1; run owner(1); run sharer()  // Only the weak pointer knows object 2.
    fi
  };

  change_to(STARTING);
#ifndef NO_FIRST_FENCE
  heavy_fence();
#endif
#ifndef NO_FIRST_HANDSHAKE
  handshake();
#endif
  change_to(MARKING);
  scan(ROOT_C); scan(ROOT_B); scan(ROOT_A); scan(ATOM);
  do
  :: scan_if_grey(1)
  :: scan_if_grey(2)
  :: scan_if_grey(3)
  :: atomic { shared_greys == 0 -> round_state = OPEN };
#ifndef NO_ROUND
     change_to(MARKING);
#ifndef NO_ROUND_FENCE
     heavy_fence();
#endif
     handshake();
#endif
     if
     :: atomic { round_state == OPEN -> round_state = SEALED }; break
     :: round_state != OPEN
     fi
  od;

  change_to(CLEARING); heavy_fence(); handshake();
  weak_cell = (is_white(weak_cell) -> 0 : weak_cell);
  change_to(SWEEPING); heavy_fence(); handshake();
  atomic {
    freed = ~black & existing;
    for (seen : 1 .. ATOM) {
      assert((seen <= 3 && (freed & bit_of(seen))) || !(freed & bit_of(slot[seen])))
    }
  }
}
