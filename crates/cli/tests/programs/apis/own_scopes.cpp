// Two scopes on one line, as a macro of the program's puts them.
#include <weft.h>

#define BOTH(outer, inner) WEFT_SCOPE(outer); WEFT_SCOPE(inner)

int main() { BOTH(__func__, "inner"); }
