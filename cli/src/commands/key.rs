//! `key`.

use anyhow::Result;
use setpiece_client::Client;
use setpiece_core::home::Home;
use setpiece_core::vault::MasterKey;
use setpiece_queue::Role;
use setpiece_queue::use_cases::operations::Rotation;
use setpiece_store::Settings;
use setpiece_store::Store;

use crate::context::Context;
use crate::exit::{self, Code};
use crate::globals::Globals;
use crate::output;

pub fn generate() -> Code {
    output::print(MasterKey::generate().expose());
    exit::DONE
}

pub async fn rotate(globals: &Globals) -> Result<Code> {
    let Some(home) = home_with_key()? else {
        return globals.connect(Role::Command, encrypt_again).await;
    };
    let _lock = home.lock_keys()?;
    add_new_key(&home).await?;
    let code = globals.connect(Role::Command, encrypt_again).await?;

    // Everything is now encrypted with the first key, so the others can go.
    let keys = home.read_keys()?;
    home.replace_keys(&keys[..1])?;
    Ok(code)
}

/// The home, if the key is kept there. Any other key is the operator's to replace.
fn home_with_key() -> Result<Option<Home>> {
    if Client::remote_from_env(output::reporter())?.is_some() {
        return Ok(None);
    }
    Ok(Settings::from_env()?.key_home)
}

/// Puts a new key in front of the home's others, unless a running process would be locked out.
async fn add_new_key(home: &Home) -> Result<()> {
    let old_keys = home.read_keys()?;
    let mut keys = vec![MasterKey::generate()];
    keys.extend_from_slice(&old_keys);
    home.replace_keys(&keys)?;

    let Err(error) = Store::open(&Settings::from_env()?)
        .await
        .map_err(setpiece_core::Error::from)
    else {
        return Ok(());
    };
    // A key that was refused has not been used, so it is safe to take it out again.
    if matches!(error, setpiece_core::Error::Setting(_)) {
        home.replace_keys(&old_keys)?;
    }
    Err(error.into())
}

async fn encrypt_again(context: &Context) -> Result<Code> {
    let call = context.client.post(&[&"keys", &"rotate"]);
    let rotation = output::while_waiting("Encrypting", call.send()).await?;
    context.show(&rotation, print_rotation);
    Ok(exit::DONE)
}

fn print_rotation(Rotation { key_id, values }: &Rotation) {
    if *values == 0 {
        output::print(format_args!(
            "Nothing needed encrypting: the current key (id {key_id}) is the only one in use. To change it, make the new one SETPIECE_MASTER_KEY first."
        ));
    } else {
        output::print(format_args!(
            "Encrypted {} anew. Only the key with id {key_id} is needed now.",
            output::count(*values, "value")
        ));
    }
}
