use vte::Params;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cell {
    pub ch: char,
    pub style: Style,
}

impl Cell {
    pub const BLANK: Self = Self {
        ch: ' ',
        style: Style(0),
    };
    /// This character fills the second column of a wide character.
    pub const SPACER: char = '\0';

    /// A no-break space counts as blank.
    pub fn is_blank(self) -> bool {
        self.ch.is_whitespace()
    }
}

/// The attributes that carry meaning for a reader: dim, inverse and the foreground colour.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Style(u32);

const INDEXED: u32 = 1 << 24;
const RGB: u32 = 1 << 25;
const COLOUR: u32 = (1 << 26) - 1;
const DIM: u32 = 1 << 26;
const INVERSE: u32 = 1 << 27;

impl Style {
    pub fn is_dim(self) -> bool {
        self.0 & DIM != 0
    }

    pub fn is_inverse(self) -> bool {
        self.0 & INVERSE != 0
    }

    /// An opaque value, equal for equal colours; `None` for the terminal's default.
    pub fn colour(self) -> Option<u32> {
        Some(self.0 & COLOUR).filter(|&colour| colour != 0)
    }

    /// Whether the colour is one of the greys between black and white.
    pub fn is_grey(self) -> bool {
        let [blue, green, red, _] = self.0.to_le_bytes();
        match self.0 & (INDEXED | RGB) {
            // These indexes are bright black, the greys of the colour cube, and the grey ramp.
            INDEXED => matches!(blue, 8 | 59 | 102 | 145 | 236..=250),
            RGB => red == green && green == blue && (48..=192).contains(&red),
            _ => false,
        }
    }

    pub(super) fn apply_sgr(&mut self, params: &Params) {
        let mut params = params.iter();
        while let Some(param) = params.next() {
            match *param {
                [0] => self.0 = 0,
                [2] => self.0 |= DIM,
                [22] => self.0 &= !DIM,
                [7] => self.0 |= INVERSE,
                [27] => self.0 &= !INVERSE,
                [code @ 30..=37] => self.set_colour(INDEXED | u32::from(code - 30)),
                [code @ 90..=97] => self.set_colour(INDEXED | u32::from(code - 82)),
                [39] => self.set_colour(0),
                [38] => self.set_colour(extended_colour(params.by_ref().map(|param| param[0]))),
                [38, 2, _colour_space, r, g, b] => {
                    self.set_colour(extended_colour([2, r, g, b].into_iter()))
                }
                [38, ref rest @ ..] => self.set_colour(extended_colour(rest.iter().copied())),
                // The colour is read and dropped, so that the 2 in `48;2;r;g;b` is not taken for
                // dim.
                [48 | 58] => _ = extended_colour(params.by_ref().map(|param| param[0])),
                _ => {}
            }
        }
    }

    fn set_colour(&mut self, colour: u32) {
        self.0 = self.0 & !COLOUR | colour;
    }
}

fn extended_colour(mut values: impl Iterator<Item = u16>) -> u32 {
    let (kind, channels) = match values.next() {
        Some(5) => (INDEXED, 1),
        Some(2) => (RGB, 3),
        _ => return 0,
    };
    kind | values
        .take(channels)
        .fold(0, |colour, value| colour << 8 | u32::from(value & 0xff))
}
