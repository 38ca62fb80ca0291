// Three minor cycles (src/heap/card_table.hpp) against a thread that allocates an object, stores it in a field of an old
// object and drops its own pointer, each at any time. The young object may never be freed. collector.pml covers the
// termination of marking, which is one step here.
//
// mutants: NO_CARD AGE_WITHOUT_CAS CLEAN_AFTER_SCAN NO_FENCE

#define CLEAN 0
#define AGED 1
#define DIRTY 2

byte card;
byte cycle;
bool shading;

bool allocated, promoted;
byte allocated_in;  // The cycle whose young colour the object has.
bool in_root, in_field;
bool buffered;  // The store to the field has not left its processor.

#define is_white (allocated && !promoted && allocated_in < cycle)

inline drain() { d_step { in_field = in_field || buffered; buffered = false } }

inline dirty_card() {
#ifndef NO_CARD
  if
  :: card != DIRTY -> drain(); card = DIRTY
  :: else
  fi
#else
  skip
#endif
}

proctype thread() {
  d_step { allocated = true; allocated_in = cycle; in_root = true };
  buffered = true;
  dirty_card();
  if
  :: shading -> d_step { drain(); promoted = promoted || (shading && is_white) }
  :: else
  fi;
  d_step { drain(); in_root = false }
}

inline scan_card() {
  if
  :: card != CLEAN -> d_step { promoted = promoted || (in_field && is_white) }
  :: else
  fi
}

inline scan_root() { d_step { promoted = promoted || (in_root && is_white) } }

init {
  byte seen;
  atomic {
    if
    :: card = CLEAN
    :: card = AGED
    :: card = DIRTY
    fi;
    run thread()
  };
  do
  :: cycle == 3 -> break
  :: else ->
#if defined(AGE_WITHOUT_CAS)
     seen = card; card = seen / 2;
#elif !defined(CLEAN_AFTER_SCAN)
     card = card / 2;
#endif
     d_step { cycle++; shading = true };
#ifndef NO_FENCE
     drain();
#endif
     if
     :: scan_card(); scan_root()
     :: scan_root(); scan_card()
     fi;
#ifdef CLEAN_AFTER_SCAN
     card = CLEAN;
#endif
     d_step { shading = false; assert(!is_white) }
  od
}
