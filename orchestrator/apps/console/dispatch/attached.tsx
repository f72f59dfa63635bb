import { countOf, formatCount } from '../../../views/numbers.js';
import { type Attachment, pathOf, sizeOf } from './attachments.js';

interface PickerProps {
  label: string;
  kind: 'contract' | 'files' | 'folder';
  onPick(files: File[]): void;
}

const INPUTS = {
  contract: { accept: '.yaml,.yml,.json' },
  files: { multiple: true },
  folder: { webkitdirectory: '' },
};

export function Picker({ label, kind, onPick }: PickerProps) {
  return (
    <label className="button picker">
      {label}
      <input
        type="file"
        {...INPUTS[kind]}
        onChange={({ target }) => {
          const files = [...(target.files ?? [])];
          // Otherwise the same file, edited and chosen again, would be no change.
          target.value = '';
          if (files.length > 0) onPick(files);
        }}
      />
    </label>
  );
}

interface Props {
  attachments: Attachment[];
  contract: string;
  onChange(attachments: Attachment[]): void;
}

export function AttachedList({ attachments, contract, onChange }: Props) {
  return attachments.map((attachment, at) => (
    <div key={at} className="row attached">
      <input
        aria-label={`Path of ${attachment.name}`}
        title="Its path from the contract's directory"
        spellCheck={false}
        value={pathOf(attachment, contract)}
        onChange={({ target }) => onChange(attachments.with(at, { ...attachment, path: target.value }))}
      />
      <small>
        {attachment.files[0]?.within && `${countOf(attachment.files.length, 'file')}, `}
        {formatCount(Math.ceil(sizeOf([attachment]) / 1024))} KiB
      </small>
      <button
        type="button"
        className="quiet"
        aria-label={`Remove ${attachment.name}`}
        onClick={() => onChange(attachments.toSpliced(at, 1))}
      >
        Remove
      </button>
    </div>
  ));
}
